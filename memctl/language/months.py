"""The months' names, in the languages that the evidence check knows."""

_LISTINGS = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "января февраля марта апреля мая июня июля августа сентября октября ноября декабря",
    "январе феврале марте апреле мае июне июле августе сентябре октябре ноябре декабре",
)
ENGLISH_MONTHS = _LISTINGS[0].split()
FULL_MONTHS = {name: number for listing in _LISTINGS for number, name in enumerate(listing.split(), 1)}
SHORT_MONTHS = {"sept": 9} | {name[:3]: number for number, name in enumerate(ENGLISH_MONTHS, 1)}
MONTHS = FULL_MONTHS | SHORT_MONTHS
ENGLISH_MONTH = "|".join([*ENGLISH_MONTHS, *SHORT_MONTHS])  # A pattern.
