"""What people write that ISO 3166 does not list."""


def _table(text: str) -> dict[str, list[str]]:
    table: dict[str, list[str]] = {}
    for row in text.strip().replace("\n", ";").split(";"):
        code, names = row.split(":")
        table.setdefault(code.strip(), []).extend(name.strip() for name in names.split(","))
    return table


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


NAMES = _table("""
    AE: UAE, Emirates; AT: Österreich; BA: Bosnia, Bosnia Herzegovina; BE: België, Belgique
    BN: Brunei; BR: Brasil; CH: Schweiz, Suisse; CI: Ivory Coast; CN: PRC, Mainland China
    CD: DRC, DR Congo, Democratic Republic of the Congo, Democratic Republic of Congo
    CD: Congo Kinshasa, Congo Dem Rep; CG: Congo Brazzaville, Republic of Congo, Congo Rep
    CV: Cape Verde; CZ: Czech Rep; DE: Deutschland; DK: Danmark; DO: Dominican Rep; ES: España
    FI: Suomi; FK: Falklands; FM: Micronesia; GB: UK, Great Britain, Britain; HR: Hrvatska
    HK: Hong Kong SAR; IE: Éire, Republic of Ireland; IT: Italia; KP: DPRK, Korea North
    KR: Korea South, Korea Rep; LA: Lao PDR; MM: Burma; MO: Macau; NL: Holland, Nederland
    NO: Norge; PL: Polska; PS: Palestine, Palestinian Territories; RU: Russia; SA: KSA
    SE: Sverige; SZ: Swaziland; TL: East Timor; TR: Turkey; VA: Vatican, Vatican City
    GE: Republic of Georgia, Georgia country; US: US of A, America; VI: US Virgin Islands
    TW: Republic of China
    US-AL: Ala; US-AR: Ark; US-AZ: Ariz; US-CA: Calif; US-CO: Colo; US-CT: Conn; US-DE: Del
    US-DC: Washington DC, Washington District of Columbia; US-FL: Fla; US-IL: Ill; US-IN: Ind
    US-KS: Kan, Kans; US-MA: Mass; US-MI: Mich; US-MN: Minn; US-MS: Miss; US-MT: Mont
    US-NE: Neb, Nebr; US-NV: Nev; US-OK: Okla; US-OR: Ore, Oreg; US-PA: Penn, Penna; US-TN: Tenn
    US-TX: Tex; US-WA: Wash; US-WI: Wis, Wisc; US-WV: W Va; US-WY: Wyo; US-VI: US Virgin Islands
    CA-AB: Alta; CA-NL: Newfoundland, Nfld; CA-NT: NWT; CA-ON: Ont; CA-PE: PEI; CA-QC: PQ
    CA-SK: Sask; CA-YT: Yukon Territory
    DE-BY: Bavaria; DE-HE: Hesse; DE-NI: Lower Saxony; DE-NW: North Rhine-Westphalia, NRW
    DE-RP: Rhineland-Palatinate; DE-SN: Saxony; DE-ST: Saxony-Anhalt; DE-TH: Thuringia
    MX-CMX: Mexico City, CDMX; NL-NB: North Brabant; NL-NH: North Holland; NL-ZH: South Holland
""")
"""By ISO code. A name of under five letters counts as a code, since it may also be a word."""

CITIES = _table("""
    AU: Sydney, Melbourne, Brisbane, Perth, Fremantle, Adelaide, Darwin, Alice Springs, Canberra
    CA: Toronto, Montreal, Vancouver, Calgary, Edmonton, Ottawa, Winnipeg, Halifax, Hamilton
    CO: Bogota, Medellin, Cali; DE: Munich, München, Cologne, Köln, Frankfurt, Stuttgart, Leipzig
    FR: Lyon, Marseille; GE: Batumi, Kutaisi; MA: Casablanca, Marrakesh
    IL: Jerusalem, Haifa, Tel Aviv; SK: Bratislava, Košice; BR: Belém, Florianópolis, Cuiabá
    IN: Mumbai, New Delhi, Bangalore, Bengaluru, Chennai, Kolkata, Hyderabad, Pune
    NL: Amsterdam, Rotterdam, The Hague, Den Haag, Eindhoven; IT: Milan, Rome, Naples
    US: Seattle, Spokane, Tacoma, Atlanta, Savannah, Richmond, Arlington, Indianapolis, Billings
    GB: London; MX: Tijuana, Mexicali; ID: Jakarta
""")
"""Of countries whose codes are easily taken for a state's, as in "Toronto, CA", and of
states that are easily taken for a person, as in "Seattle Washington"."""

COMMON_WORDS = _set("""
    a ad ago all am an and are ark arm as at aw be ben bra by can cod col com cub del do dom eh er
    est fin gin go gum guy ha he hi if ill in is it jam lie mac man mar mass me miss my na nam no
    nor oh ok on or ore pan per pry so sun to ton tv um up us vat wash we
""")
"""Codes that are words in any sentence."""

RARE_WORDS = _set("""
    act al ar co ct de di du el en es et ga id il la le lo ma md mi mo mont mr ms mt ne nu pa
    penn pm pr sa se si st tex un vi
""")
"""Codes that are words in some: titles, units, and the particles in names."""

USUAL_COUNTRY_CODES = _set("us usa uk uae")
"""Those that people write in place of names."""

CAPITALISED_WORDS = _set("ok id tv")
"""Codes that are words even in capitals."""

NOT_A_PLACE = frozenset({"na", "n a", "nan", "nil", "none", "null"})

LOOKALIKES = _set("l.a americas")
"""As `simple_key` gives them. They are neither Louisiana nor a slip for America."""

OTHER_MEANINGS = _set("""
    alberta america chad china dominica georgia guinea hesse holland india indiana israel jersey
    jordan kenya montana panama turkey victoria virginia washington
""")
"""Places whose names are also those of people or things."""

LINKS = _set("""
    and at based born but from in now or originally rural since state though via with
""")
"""Words that may stand beside a place without making a longer name of it."""

DENIALS = _set("""
    not no non never without except excluding besides than near outside former formerly ex
""")
"""Before a label, these say that it does not apply."""

QUALIFIERS = _set("""
    new nova nueva nuevo baja port fort ft lake mount mt cape little inner outer latin french
    dutch british portuguese spanish upper lower
""")
"""Before a name, these make it another place."""

DIRECTIONS = _set("""
    north south east west central northern southern eastern western n s e w
""")

FEATURES = _set("""
    county co parish township twp city town village beach springs falls heights park river
    lake bay valley island islands sea ocean gulf street st avenue ave road rd boulevard blvd
    drive lane square station shore sur norte
""")
"""After a name, these make it something that is only called after the place."""
