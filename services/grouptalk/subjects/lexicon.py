"""The English words by which a caption's phrases are told apart, and a subject is found among them."""

from grouptalk.text import english


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ARTICLES = _words("a an the")
DETERMINERS = ARTICLES | _words("one another this his her its their my our your someone's")
QUANTIFIERS = _words("two three four five six several some many various multiple both")
# No phrase runs across one of these.
LINKS = (english.FUNCTION_WORDS - DETERMINERS - QUANTIFIERS - {"very"}) | _words(
    "above below behind beneath underneath inside outside around past off out up down upon within without "
    "alongside amid before after like so when where there here he she they being be been "
    "alone together asleep awake away ahead nearby indoors outdoors upright upside sideways close-up "
    "held seen shown worn laid lit built made set sat kept taken hung full ready also still just each "
    "stand sit lie play run rest look walk sleep hold appear"
)
ADJECTIVES = _words(
    "black white gray grey brown red orange yellow green blue purple pink tan beige cream fawn ginger "
    "gold golden silver "
    "dark light pale bright small little tiny big large huge tall short long young old new cute fluffy furry "
    "wooden metal glass plastic stone brick vintage modern empty single very striped spotted"
)
# Nouns that end like verbs or plurals.
LOOKS_INFLECTED = _words(
    "building painting ceiling clothing earring duckling packaging bed shed sled sports lens canvas series "
    "family butterfly lily jelly red ring swing string wing king thing speed"
)

PEOPLE = _words(
    "person people man men woman women boy girl child children kid baby toddler lady guy gentleman teenager "
    "adult couple family crowd player someone somebody worker shopper customer rider surfer skier "
    "skateboarder astronaut chef officer soldier bride groom student tourist"
)
CLOTHES = _words(
    "shirt t-shirt top blouse dress skirt suit tie jacket coat sweater hoodie hat cap helmet glasses "
    "sunglasses scarf uniform outfit pants jeans shorts trousers jersey vest"
)
FEATURES = _words(
    "eye ear fur coat nose tail paw spot stripe marking patch whisker mane hair beard smile face "
    "mouth head muzzle"
)
# Never what a photo's owner has named.
NO_SUBJECT = (PEOPLE | FEATURES) - {"coat"} | _words(
    "hand finger thumb arm lap close close-up closeup view picture photo photograph image shot angle camera "
    "background foreground front back side top middle center centre bunch group pair row pile lot variety "
    "sky day night sun light distance air ground floor wall grass"
)

# Describers call one subject by any word of its kind.
PETS = (
    _words(
        "dog puppy pup hound terrier retriever labrador poodle pug bulldog beagle husky collie corgi spaniel "
        "shepherd chihuahua dachshund dalmatian boxer greyhound rottweiler schnauzer doberman pomeranian"
    ),
    _words("cat kitten kitty tabby"),
    _words("horse pony foal donkey"),
    _words("bird parrot parakeet budgie cockatiel cockatoo macaw canary chicken hen rooster duck goose"),
    _words("rabbit bunny hare hamster rodent rat ferret pig"),
    _words("cow calf bull goat sheep lamb llama alpaca"),
    _words("lizard gecko iguana turtle tortoise snake frog fish goldfish"),
    _words("bear teddy doll animal"),
)
PLACES = (
    _words(
        "building house home cottage cabin barn church cathedral chapel temple mosque castle palace tower "
        "lighthouse windmill hotel museum station school stadium monument storefront"
    ),
    _words("bridge viaduct"),
    _words("mountain hill peak volcano"),
    _words("lake pond river harbor harbour beach waterfall"),
    _words("park garden"),
)
PROPER = frozenset().union(*PETS, *PLACES)  # a name takes the place of these
PACKAGES = _words("carton box bottle can jar container package packet pack bag tub tube tin jug")
THINGS = (
    PACKAGES,
    _words("cup mug teacup"),
    _words("car van truck suv sedan jeep vehicle"),
    _words("motorcycle motorbike scooter moped bicycle bike"),
    _words("boat sailboat ship yacht ferry"),
    _words("plane airplane aircraft jet"),
    _words("chair armchair stool sofa couch"),
    _words("bag backpack handbag purse suitcase"),
    _words("shoe sneaker boot sandal trainer"),
    _words("shirt t-shirt top blouse sweater hoodie jacket coat"),
    _words("phone smartphone cellphone"),
    _words("vase pot teapot kettle pitcher"),
)
CONTENTS = _words(
    "milk juice yogurt yoghurt cream water wine beer soda drink beverage tea coffee cereal food sauce jam "
    "honey oil soap shampoo lotion perfume"
)
# As in "the Eiffel Tower", but "Central Park".
PLACES_WITH_ARTICLE = _words(
    "tower bridge building museum hotel inn theatre theater river canal monument memorial gallery temple"
)


def is_any(word: str, nouns: frozenset[str]) -> bool:
    """In the singular or the plural."""
    return word in nouns or any(word in english.plurals(noun) for noun in nouns)


def kin_of(noun: str) -> frozenset[str]:
    """The noun, and the others of its kind."""
    return frozenset({noun}).union(*(kind for kind in (*PETS, *PLACES, *THINGS) if noun in kind))
