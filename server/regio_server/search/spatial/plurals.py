"""The singular and the plural of an English noun."""

import re

# Singular nouns with a plural-like ending, and plurals that name a single object.
INVARIANT_NOUN_PATTERN = re.compile(
    "skis|scissors|(sun|eye)?glasses|goggles|binoculars|headphones|jeans|pants|trousers|shorts"
    "|pyjamas|pajamas|clothes|pliers|tongs|stairs|fries|series|species|news|lens|canvas|atlas"
    "|christmas|gas|chaos|thermos|rhinoceros|tennis|iris|trellis|mantis|ibis|oasis|paris"
    "|.*ss|(?!(men|em|tut|gur|gn)us).*us|.{1,2}"
)
# The first matching ending is replaced.
SINGULAR_ENDINGS = {
    r"people$": "person",
    r"^(|wo|police|policewo|fire|fisher|snow|business|sports|gentle|horse|work)men$": r"\1man",
    r"children$": "child",
    r"^feet$": "foot",
    r"^teeth$": "tooth",
    r"^geese$": "goose",
    r"^mice$": "mouse",
    r"^oxen$": "ox",
    r"^(cact|fung|octop)i$": r"\1us",
    r"(kni|wi)ves$": r"\1fe",
    r"(lea|loa|scar|hoo|thie|cal|hal|wol|el)ves$": r"\1f",
    r"^(p|t|neckt|bowt|cook|brown|mov|smooth|hood|self|vegg|magp|coll|zomb|bean)ies$": r"\1ie",
    r"ies$": "y",
    r"(tomat|potat|mang|volcan|her|mosquit|flaming|buffal|domin|torped)oes$": r"\1o",
    r"^((mini)?bus|cactus|octopus|walrus|circus|lens|canvas|atlas|iris|gas)es$": r"\1",
    r"(quiche|moustache|mustache|brioche|niche|^axe)s$": r"\1",
    r"(ss|sh|ch|x|zz)es$": r"\1",
    r"(?<!['\u2019])s$": "",
}
ZERO_PLURAL_PATTERN = re.compile("(sheep|fish|deer|cattle)$")
# The first replacement that `to_singular` inverts is used.
PLURAL_ENDINGS = {
    "person$": "people",
    "man$": "men",
    "child$": "children",
    "oo(?=(t|th|se)$)": "ee",
    "mouse$": "mice",
    "fe?$": "ves",
    "(?<![aeou])y$": "ies",
    "(s|sh|ch|x|to)$": r"\1es",
    "$": "s",
}


def to_singular(name: str) -> str:
    """Singularise the lowercase `name`, if plural: `cups of coffee` gives `cup of coffee`."""
    head, of, rest = name.partition(" of ")
    before, space, noun = head.rpartition(" ")
    if head == "wine glasses" or (of and noun == "glasses"):
        noun = "glass"
    elif not INVARIANT_NOUN_PATTERN.fullmatch(noun):
        ending = next((ending for ending in SINGULAR_ENDINGS if re.search(ending, noun)), None)
        noun = re.sub(ending, SINGULAR_ENDINGS[ending], noun) if ending else noun
    return before + space + noun + of + rest


def to_plural(name: str) -> str:
    """Return the plural of `name`, for display. The inverse of `to_singular`."""
    head, of, rest = name.partition(" of ")
    if to_singular(head) == head and not ZERO_PLURAL_PATTERN.search(head):
        candidates = (re.sub(*rule, head) for rule in PLURAL_ENDINGS.items())
        head = next(
            (plural for plural in candidates if plural != head == to_singular(plural)), head
        )
    return head + of + rest
