"""An agent loop that never outgrows its budget. It needs no key: `ask_model` and `run_tool` are stand-ins."""

import json

import memctl

BUDGET = 4000
FILES = [f"src/module_{number}.py" for number in range(40)]


def ask_model(messages, step):
    """Put your provider's call here."""
    call = {"name": "read_file", "arguments": json.dumps({"path": FILES[step]})}
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": f"call_{step}", "type": "function", "function": call}],
    }


def run_tool(call):
    return {"role": "tool", "tool_call_id": call["id"], "content": "def handle(request):\n    return None\n" * 40}


messages = [
    {"role": "system", "content": "You are a careful coding agent."},
    {"role": "user", "content": "Review every file in src/. Never change the public API."},
]
for step in range(len(FILES)):
    # Drop the last two arguments to save what is cut to your workspace, and to let your model write the summary.
    result = memctl.compress(messages, BUDGET, save=False, no_llm=True)
    messages = result["messages"]
    if not result["fits"]:
        print(f"step {step}: {result['tokens_before']} -> {result['tokens_after']} tokens")
    reply = ask_model(messages, step)
    messages += [reply, *map(run_tool, reply["tool_calls"])]

print("", *(message["content"] for message in messages if message["role"] == "user"), sep="\n")
