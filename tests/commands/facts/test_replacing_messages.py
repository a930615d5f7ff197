"""`remember --replaces` of a message."""

from agent_log import AgentLog

DESIGN, DECISION = "The queue will live in Redis, with one stream for each tenant.", "Jobs are rows in Postgres"


def test_a_dropped_design_stops_coming_back_and_is_not_destroyed(memctl, tmp_path):
    log = AgentLog(tmp_path).ask("where should background work be kept?").say(DESIGN)
    log.ask("and how is the queue monitored?").say("Grafana has a panel for it.")
    memctl("consolidate", "--no-llm", log.path)
    message = memctl("search", "redis stream", "--json").json[0]["id"]

    def packed():
        return memctl("pack", "--project", "kiln", "queue stream tenant").out + memctl("pack", "--project", "kiln").out

    result = memctl("remember", DECISION, "--replaces", message[:9], "--json").json
    assert result["project"] == "kiln" and result["replaced"]["text"] == DESIGN
    memctl("consolidate", "--no-llm", log.ask("thanks").path)
    assert "Redis" not in packed() and DECISION in packed() and "Grafana" in packed()
    assert DESIGN in memctl("show", message).out and DESIGN in memctl("why", "Postgres").out
    assert "replaced already" in memctl("remember", "Jobs are files", "--replaces", message).err

    memctl("undo")
    assert "Redis" in packed() and DECISION not in packed()
    assert memctl("remember", "Jobs are files", "--replaces", message).code == 0
    assert "Redis" not in packed()
