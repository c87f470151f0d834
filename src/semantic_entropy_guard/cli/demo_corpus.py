"""A visitor's guide to an island that doesn't exist, so that no model can know it from memory."""

PASSAGES = (
    "The ferry to Tarnholm leaves from Eskby harbour twice a day. The crossing takes 50 minutes. "
    "Bicycles travel free, but cars are not allowed on the island.",
    "The Tarnholm lighthouse was built in 1874 from local granite. It stands on the northern "
    "cliffs, and visitors may climb to the lantern room on Saturdays.",
    "The Museum of Nets and Knots occupies the old customs house. It was founded by Ilse Varrow, "
    "a retired sailmaker, and is closed on Mondays.",
    "The Grey Seal is the only inn on Tarnholm. It has twelve rooms, and its kitchen is known for "
    "smoked mackerel pie. A booking can be cancelled up to three days before arrival.",
    "Puffins nest on the western stacks from April to July. The path to the bird hide crosses a "
    "marsh, so the wardens advise waterproof boots.",
    "Every September the islanders hold the Lantern Regatta, a night race for rowing boats. The "
    "course runs from the harbour wall to Gull Rock and back.",
    "Tarnholm makes its own electricity with a tidal turbine in the southern channel. Drinking "
    "water comes from a spring behind the chapel.",
)

# With the answer that the passages give, if any. It is only shown: neither chain nor guard sees it.
QUESTIONS = {
    "How long does the ferry crossing take?": "50 minutes",
    "How much does a ferry ticket cost?": None,
    "Who founded the Museum of Nets and Knots?": "Ilse Varrow",
    "Who designed the Tarnholm lighthouse?": None,
    "Which dish is the Grey Seal known for?": "smoked mackerel pie",
    "In which year was the first Lantern Regatta held?": None,
    "When was the lighthouse built?": "1874",
    "How many people live on Tarnholm?": None,
}
