"""Common given names from many countries, folded. A column in which they are frequent holds people."""

GIVEN_NAMES = """
    aaron abdul adam ahmed aisha alan albert alejandro alex alexander alfred ali alice amanda amir amy ana andrea
    andreas andrew angela ann anna anne anthony antonio arthur ashley barbara ben benjamin betty bob brian carl carlos
    carmen carol caroline catherine charles charlotte chen chloe chris christian christine christopher claire daniel
    david deborah dennis diana diego dmitri donald donna dorothy edward elena elizabeth ella emily emma eric eva
    fatima fernando francesco francis francisco frank frederick gary george giovanni giuseppe hannah hans harry hassan
    helen henry hiroshi ian ibrahim isabel isabella ivan jack jacob james jan jane jason javier jean jeffrey jennifer
    jessica jian jim joao joe johann john jonathan jorge jose joseph joshua juan julia julie karen karl kate katherine
    kenneth kevin kim klaus larry laura lauren lei li liam linda lisa louis lucas lucy luis luke manuel marco margaret
    maria marie mario mark marta martin mary matthew mehmet melissa michael michelle miguel mike min ming mohamed
    mohammed muhammad nancy natalia nathan nicholas nicole noah olga oliver olivia omar pablo patricia patrick paul
    pedro peter philip pierre priya rachel rahul raj rebecca ricardo richard robert roberto ronald rosa ruth ryan sam
    samuel sandra sara sarah scott sergei sharon simon sofia sophie stefan stephanie stephen steve steven susan thomas
    timothy tom victor victoria vladimir walter wei william wolfgang yuki yusuf zoe
""".split()
