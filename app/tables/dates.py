"""What a date looks like. The patterns run in Python's re and in polars, so they keep to the syntax that both share."""

from app.tables.cells import SPACE

# Each month as English, German, French, Spanish, Italian, Portuguese and Dutch write it, in full and cut short.
MONTH_NAMES = (
    "jan january januar jän jänner janv janvier ene enero gen gennaio janeiro januari",
    "feb february februar févr février fév febrero febbraio fev fevereiro februari",
    "mar march mär märz mrz mars marzo março mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo mag maggio maio mei",
    "jun june juni juin junio giu giugno junho",
    "jul july juli juil juillet julio lug luglio julho",
    "aug august août ago agosto augustus",
    "sep sept september septembre septiembre set settembre setembro",
    "oct october okt oktober octobre octubre ott ottobre out outubro",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dicembre dezembro",
)

MONTH_OF_NAME = {name: month for month, names in enumerate(MONTH_NAMES, 1) for name in names.split()}

_MONTH = "(?:" + "|".join(MONTH_OF_NAME) + r")\.?"
_MONTH_NUMBER = "(?:0?[1-9]|1[0-2])"
_YEAR = "(?:19|20)[0-9]{2}"
_ANY_YEAR = f"(?:{_YEAR}|'?[0-9]{{2}})"
_GAP = "(?:[-/., _]{0,2}| de )"

_DAYS = (
    "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}",  # 2018-03-31
    "[0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2})",  # 31/03/18
    r"[0-9]{1,2}\. [0-9]{1,2}\. [0-9]{4}",  # 31. 3. 2018
    f"[0-9]{{1,2}}(?:st|nd|rd|th)?{_GAP}{_MONTH}{_GAP}[0-9]{{2,4}}",  # 31-Mar-2018, 31MAR2018
    f"[0-9]{{1,2}}-{_MONTH}",  # 31-Mar, as a spreadsheet also rewrites Mar-31
    f"{_MONTH}{_GAP}[0-9]{{1,2}}(?:st|nd|rd|th)?{_GAP}[0-9]{{4}}",  # March 31, 2018
    f"{_YEAR}{_GAP}{_MONTH}{_GAP}[0-9]{{1,2}}",  # 2018-Mar-31
    "[0-9]{4}年[0-9]{1,2}月(?:[0-9]{1,2}日)?",
)
_PERIODS = (
    f"{_MONTH}{_GAP}{_ANY_YEAR}",  # Mar-2018, March 18
    f"{_YEAR}{_GAP}{_MONTH}",  # 2018-Mar
    f"{_YEAR}(?:[-/._]|[- ]?m){_MONTH_NUMBER}",  # 2018-03, 2018m3
    f"{_MONTH_NUMBER}[-/.]{_YEAR}",  # 03/2018
    f"{_YEAR}{_GAP}(?:q[1-4]|h[12]|w[0-5]?[0-9])",  # 2018Q1, 2018-W05
    f"(?:q[1-4]|h[12]|[1-4]q){_GAP}{_YEAR}",  # Q1 2018
    "(?:q[1-4][- ]'?|[1-4]q)[0-9]{2}",  # Q1-18, 1Q18
    f"fy{_GAP}{_ANY_YEAR}",  # FY2018
)
_ZONE = r" ?(?:[ap]m)? ?(?:z|utc|[a-z]{2,3}t|[-+][0-9:]{2,5})?"
_TIME = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?" + _ZONE
_TIME_OF_DAY = r"[0-9]{1,2}[:.][0-9]{2}(?:[:.][0-9]{2}(?:[.,][0-9]+)?)?" + _ZONE  # Dots only after a date.
_WEEKDAY = "(?:[a-z]{3,9}, )?"
_DAY_AND_TIME = f"{_WEEKDAY}(?:{'|'.join(_DAYS)})(?:[t ,:]+{_TIME_OF_DAY})?"

DATE = f"(?i)^{SPACE}(?:{_DAY_AND_TIME}|{'|'.join(_PERIODS)}|{_TIME}){SPACE}$"
