"""The word lists, all written for memctl from the grammar of each language. Other text is judged by its words alone."""

from memctl.base.text import vocabulary

# English grammar and the commonest CJK particles. A query does not look for these.
STOP_WORDS = vocabulary(
    """
    a about above across after again all also am an and any are as at be been before being between both but by can
    could d did didn do does doesn doing don during each ever for from had has have having he her hers him his how i
    if in into is isn it its just ll m many me might more most much my no not of on only or other our out over please
    re s she should so some such t than that the their them then there these they this those through throughout to too
    up us ve very was we were what when where which while who whom whose why will with would you your
    的 了 是 我 你 他 她 在 吗 呢 什 么 什么 哪 は が を に の か 는 은 을 를
    """
)
# Written in capitals, but common nouns and not names.
COMMON_ABBREVIATIONS = vocabulary("ai api cd ci cli cpu db gui id ide ok os pc pr qa sdk tv ui url ux")
# Left out when two statements are compared: more of English, then German, Spanish, French, Italian, Portuguese and
# Russian. "User" is among them, since a model writes it where a person writes "I".
FUNCTION_WORDS = STOP_WORDS | vocabulary(
    """
    almost along already although always among another anyone anything around away back because cannot done down
    either else even every everyone everything few further here herself himself however itself lot lots may mine must
    myself neither never nor now off often once one ones onto others ours ourselves own per quite rather really same
    shall since someone something still theirs themselves thing things though toward towards under until upon user
    users via well whether within without yes yet yours yourself
    aber auch auf aus bei benutzer benutzerin benutzers bin das dem den der des ein eine einem einen einer er es für
    habe haben ich im ist kein keine keinen mein meine meinen mit nicht nutzer nutzerin nutzers sehr sein seine sie
    sind und von wir zu zum zur
    al como con del el ella en está estoy la las le lo los mi mis muy para por que se soy su sus tengo tiene un una
    usuaria usuario yo
    au avec ce dans de du elle est et il je les ma mes mon ne nous pas pour sa ses suis sur une utilisateur utilisatrice
    che com di eu meu minha non não os sono um uma usuário utente
    без бы во вы да для до его ее её за из или как меня мне мой моя мы на не нет но он она от по пользователь
    пользователя то ты что это
    """
)
# These only frame a request in "list the endpoints" and "what type of cache", and are the subject anywhere else.
REQUEST_VERBS = vocabulary("describe explain give help list remind show summarise summarize tell")
CLASSIFIERS = vocabulary("kind kinds sort sorts type types")

# Forms of one word that a stemmer cannot connect. The first stands for them all.
_FAMILIES = vocabulary(
    """
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    child/children/kid choose/chose/chosen come/came draw/drew/drawn drink/drank drive/drove/driven eat/ate/eaten
    fall/fell father/dad feel/felt fight/fought find/found fly/flew/flown get/got/gotten give/gave/given go/went/gone
    grow/grew/grown hear/heard hold/held keep/kept know/knew/known lead/led leave/left lose/lost make/made man/men
    mean/meant meet/met mother/mom/mum pay/paid person/people ride/rode run/ran say/said see/saw/seen sell/sold
    send/sent sing/sang speak/spoke spend/spent swim/swam take/took/taken teach/taught tell/told think/thought
    wear/wore win/won woman/women write/wrote/written
    """
)
FORMS = {word: family.split("/") for family in _FAMILIES for word in family.split("/")}

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
ONES = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_TEENS = ("ten", "eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
NUMBER_WORDS = dict(zip((*ONES, *_TEENS, *TENS), (*range(1, 20), *range(20, 100, 10)), strict=True))

# Signs of what a passage holds. "May" and "one" are too often something else.
TIMES = vocabulary("yesterday today tonight tomorrow ago recently last week weeks weekend month months year years")
TIMES |= {*WEEKDAYS, *MONTHS} - {"may"}
NUMBERS = frozenset({*NUMBER_WORDS, "twice"} - {"one"})
SELF = vocabulary("i me my we our")
PREFERENCES = vocabulary("prefer prefers preferred preference favorite favourite")
CORRECTIONS = vocabulary(
    "actually anymore changed correction instead longer moved now postponed rescheduled switched updated"
)
