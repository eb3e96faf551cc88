"""Counts objects that a caption names and no reference does, over COCO's 80 kinds of object."""

import re
from collections.abc import Sequence

# Each entry is one kind, with the other words that people use for it. A dot stands for a space.
_KINDS = """
person, people, man, men, woman, women, boy, girl, child, children, kid, guy, lady, ladies, player, baby,
toddler, someone, skier, surfer, skateboarder, snowboarder, rider, batter, catcher, pitcher, crowd, family,
chef, male, female, couple, worker; bicycle, bike, cyclist; car, taxi, van, vehicle, traffic; motorcycle,
motorbike, scooter, moped, bike; airplane, plane, jet, jetliner, aircraft, airliner; bus; train, locomotive,
trolley, tram; truck; boat, ship, sailboat, canoe, kayak, ferry; traffic.light, stop.light, stoplight,
traffic.signal, street.light; hydrant; stop.sign; meter; bench; bird, duck, goose, geese, seagull, gull,
parrot, pigeon, swan, owl; cat, kitten, kitty; dog, puppy; horse, pony; sheep, lamb, ram; cow, cattle, bull,
calf; elephant; bear; zebra; giraffe; backpack; umbrella, parasol; handbag, purse; tie, necktie; suitcase,
luggage; frisbee, disc; skis, ski, skiing, skier; snowboard, snowboarder, snowboarding; ball; kite; bat;
glove, mitt; skateboard, skateboarder, skateboarding, skate; surfboard, surfer, surfing, surf; racket,
racquet; bottle; wine; cup, mug; fork; knife, knives; spoon; bowl; banana; apple; sandwich, burger, sub;
oranges; broccoli; carrot; hot.dog, hotdog; pizza; donut, doughnut; cake, cupcake; chair; couch, sofa;
plant; bed; table, desk; toilet, urinal; tv, television, monitor, screen; laptop, computer; mouse; remote,
controller, wii; keyboard; phone, cellphone, smartphone; microwave; oven, stove; toaster; sink;
refrigerator, fridge; book; clock; vase; scissors; teddy; dryer; toothbrush
"""
_PATTERNS = [
    re.compile(rf"\b({'|'.join(kind.replace(',', ' ').split())})(e?s)?\b", re.I) for kind in _KINDS.split(";")
]


def unmentioned_objects(captions: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
    """Shares of the named objects, and of the captions. References leave out much that is there."""
    named = [
        [not pattern.search(" . ".join(texts)) for pattern in _PATTERNS if pattern.search(caption)]
        for caption, texts in zip(captions, references, strict=True)
    ]
    return {
        "objects": sum(map(sum, named)) / sum(map(len, named)),
        "captions": sum(map(any, named)) / len(named),
    }
