"""The word lists that normalising and comparing rely on."""


def _pairs(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


PLACEHOLDERS = (
    *("n/a", "n.a.", "n/a.", "na", "#n/a", "<na>", "nan", "nil", "none", "null", "(null)", "(none)", "\\n"),
    *("tba", "tbd", "unknown", "undefined", "unspecified", "not available", "not applicable", "does not apply"),
)

# What a scraper stores when it was served an error page. Matched against split text.
ERROR_PAGE = (
    r"^(?:(?:error |http )?[45]0[0-4] ?(?:error)? ?)?(?:(?:product|page|item|listing|article) )?"
    r"(?:not found|unavailable|not available|no longer available|access denied|forbidden|untitled|no title)$"
)

# "a" and "in" are left out: vitamin A, 32 in.
STOP_WORDS = ("the", "an", "and", "of", "for", "with", "by")

TITLE_SPELLINGS = _pairs(
    "two=2 three=3 four=4 five=5 six=6 seven=7 eight=8 nine=9 ten=10 twelve=12 first=1st second=2nd third=3rd "
    "fourth=4th fifth=5th sixth=6th seventh=7th eighth=8th ninth=9th tenth=10th gray=grey colour=color "
    "mens=men womens=women ladies=women"
)

ADDRESS_SPELLINGS = _pairs(
    "street=st avenue=ave av=ave road=rd boulevard=blvd drive=dr lane=ln court=ct place=pl square=sq highway=hwy "
    "parkway=pkwy terrace=ter suite=ste apartment=apt floor=fl north=n south=s east=e west=w saint=st strasse=str "
    "first=1st second=2nd third=3rd fourth=4th fifth=5th sixth=6th seventh=7th eighth=8th ninth=9th tenth=10th"
)

HONORIFICS = ("mr", "mrs", "ms", "miss", "dr", "prof", "sir", "and")

# The words of one group exclude each other. Colours come first.
CHOICES = tuple(
    tuple(group.split())
    for group in (
        "black white silver red blue green grey yellow orange pink purple brown gold beige navy violet",
        "men women kids boys girls",
        "small medium large",
        "left right",
        "front rear",
        "wired wireless",
        "hardcover paperback",
    )
)

# A title with one of these words added names an accessory or another edition, not the same thing in more words.
QUALIFIERS = tuple(
    """
    accessories accessory adapter air attachment bag bags basket batteries battery belt blade blades bracket bulb
    bulbs bundle cable cap cartridge cartridges case charger cleaner compatible cord cover covers decaf deluxe
    descaler diet dock filter filters handle holder insert junior kit lid lids liner lite manual max mini mount nano
    nozzle pad pads part parts plus pouch premium pro protector refill refills refurbished remote replacement sample
    se set shade skin sleeve spare stand strap tray ultra upgrade used
    """.split()
)

# Short marks that tell variants of one product apart, as single letters do.
VARIANT_MARKS = "xs xl xxl xxxl ii iii iv vi vii viii ix aa aaa".split()

# What dates one edition of a series. Matched against split text.
DATE_WORDS = (
    r"(?:^| )(?:(?:(?:fy ?)?(?:1[5-9]|20)\d\d(?:s|[01]\d[0-3]\d)?(?: \d\d){0,2}|q[1-4]|fy\d\d|v\d\d?|january|february"
    r"|march|april|may|june|july|august|september|october|november|december|jan|feb|mar|apr|jun|jul|aug|sept?|oct"
    r"|nov|dec|spring|summer|autumn|fall|winter)(?: |$))+"
)

TRACKING_PARAMETERS = r"utm_\w+|gclid|dclid|gbraid|wbraid|fbclid|msclkid|yclid|igshid|mc_cid|mc_eid|_ga|_gl"
