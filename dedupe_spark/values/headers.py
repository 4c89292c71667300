"""What a column's name hints at. A hint only settles what the values leave open."""

import re
from enum import Enum
from functools import lru_cache

from dedupe_spark.values.text import fold_text

_NUMBER = r" ?(?:number|num|no|nr|id|code)"
_UPDATED = (
    r"updated?|modifi\w+|changed|edited|as of|geae?ndert\w*|\w*anderung\w*|aktualisier\w+|^stand$|mise? a jour|maj"
    r"|a[ck]?tuali[sz]a\w+|aggiorna\w+|bijgewerkt|gewijzigd|zmienion\w+|u?[po]pdater\w+|обновл\w+|\w*更新\w*"
)


class Hint(Enum):
    """Each is a pattern for whole words of a folded header."""

    BOOKKEEPING = (
        r"scrap\w*|crawl\w*|updated?|created?|modified|loaded|ingest\w*|seen|fetch\w*|import\w*"
        rf"|harvest\w*|erstellt\w*|angelegt\w*|erfasst\w*|cree le|{_UPDATED}"
    )
    UPDATED = _UPDATED
    LISTED = r"posted|listed|added|retrieved|accessed|visited|registered|joined|sign(?:ed)? ?up"
    ORIGIN = r"source|src|shop|store|seller|retailer|merchant|feed|file|filename|origin|site$|dataset|provider$"
    ROW = r"id$|^row\w*|^index$|^idx$|uuid|guid|^key$|^unnamed|^no$"
    IDENTIFIER = r"sku|doi|isbn\d*|ean\d*|gtin\d*|upc|asin|mpn|barcode|ssn|vat|e ?mail|url|link"
    # A number that an authority gives once to each person or company.
    REGISTRATION = (
        rf"(?:company|business|charity|org\w*|regist\w*|reg|tax|vat|national|passport|nhs|pupil|student){_NUMBER}"
        r"|soc\w* sec\w*|ssn|vat|ein|abn|acn|duns|lei|crn|siren|siret|kvk\w*|cvr|cnpj|cpf|nif|cif|dni|nip|krs|regon"
        r"|pesel|bsn|hrb|handelsregister\w*|registernummer|ust ?id\w*|partita iva|codice fiscale|orgnr|personnummer"
        r"|organisa\w*nummer|y ?tunnus|orcid|pmid"
    )
    NUMBERED = r"\w*(?:number|nummer|nr)|num|no|id|numero"
    PRICE = r"price|cost|amount|fee|preis|prix|precio"
    CURRENCY = r"currency|wahrung|devise|moneda|moeda|valuta|waluta|валюта"
    PHONE = r"phone|tel|telephone|mobile|fax|cell|telefo\w+|handy|portable|movil|celular"
    DATE = r"date|dob|birth\w*|born|datum|\w+datum|fecha|^data$|日付|日期"
    DAY = r"^(?:date|datum|fecha|data|day|when|termin|日付|日期|日时)$"
    LOCATION = r"location|place|where|miejsce|lieu|lugar|luogo|local|会场|场所"
    BIRTH = (
        r"[dy]ob|d o b|birth\w*|born|geburts\w+|geboren|geboorte\w*|naissance|nee? le|生年月日|出生日期"
        r"|nacimiento|nascita|nascimento|urodzenia"
    )
    CLOCK = r"time|hour|start\w*|begin\w*|doors|kick ?off|uhrzeit|zeit|heure|hora|ora|tijd|tid"
    END = r"ends?|ending|finish\w*|until|ende|fin|duration|length"
    EVENT = (
        r"event|show|concert|gig|performance|screening|session|venue|starts|start ?time|kick ?off|veranstaltung\w*"
        r"|spielstatte|beginn|evento|evenement|spectacle|salle|sala"
    )
    VENUE = r"venue|hall|theat(?:re|er)|cinema|spielstatte|veranstaltungsort|salle|lieu|sala|lugar|zaal"
    PEOPLE = r"(?:first|last|given|family|sur|fore|middle|full) ?name|[fl]name|authors?|artists?"
    GIVEN_NAME = (
        r"(?:first|given|fore|christian) ?names?|^first$|^given$|fname|vorname|prenom|voornaam|imie|for?navn|fornamn"
        r"|etunimi|jmeno|keresztnev|^(?:имя|名|이름)$"
    )
    FAMILY_NAME = (
        r"(?:last|family|sur) ?name|^last$|^family$|lname|nachname|familienname|nom de famille|apellidos?|cognome"
        r"|sobrenome|apelido|achternaam|nazwisko|e[ft]terna(?:vn|mn)|sukunimi|prijmeni|vezeteknev|soyadi?|фамилия|^(?:姓|성|苗字)$"
    )
    FULL_NAME = r"^(?:氏名|姓名|성명|фио)$"
    INDIVIDUAL = r"contact|customer|client|donor|member|patient|employee|attendee|ansprechpartner|kontakt|contacto"
    SEX = r"sex|gender|geschlecht|sexe|sexo|sesso|geslacht|plec|salutation|anrede|civilite|性别"
    MIDDLE_NAME = r"middle\w*|second ?name|maiden|nick ?name|отчество"
    # The header of the column that names a record, with no other word.
    NAME = (
        r"^(?:(?:full )?name|title|titel|titre|titulo|titolo|nom|nombre|nome|naam|navn|namn|nazwa"
        r"|nimi|姓名|氏名|名称|名前)$"
    )
    NAME_OF_A_THING = r"^(?:product|item|article|listing|job|business|place|store|event) ?(?:name|title)$"
    TITLE = r"title|name|product|item"
    THING = (
        r"title|titel|titre|titulo|headline|product|item|position|role|job|vacancy|stellen?\w*"
        r"|poste|intitule|puesto|event|show"
    )
    ORGANISATION = (
        r"company|employer|arbeitgeber|employeur|firm|firma|business|organi[sz]ation|unternehmen|empresa|societe|entreprise"
        r"|azienda|bedrijf"
    )
    ADDRESS = r"address\d*|addr\d*|street|adres+[ae]?|anschrift|direccion|indirizzo|endereco|morada|\w*osoite|住所|地址"
    STREET = r"^(?:street(?: name)?|road|strasse|straat|rue|voie|calle|via|rua|logradouro|ulica|gata|gate|vej)$"
    HOUSE_NUMBER = rf"(?:house|street|building|door){_NUMBER}|hausn(?:umme)?r|huisnummer|husnummer|civico"
    BARE_NUMBER = r"^(?:number|num|no|nr|n|numero|nummer|numer)$"
    SECOND_LINE = (
        r"(?:addr\w*|street) ?(?:line)? ?[23]|line ?[23]|apt|apartment|flat|suite|wohnung|piso"
        r"|toevoeging|complemento|\w+zusatz"
    )
    UNIT = r"^unit(?: number| no)?$"
    POSTCODE = r"zip\w*|post ?code\w*|postal\w*|plz|postleitzahl|cp|cap|cep|postn(?:umme)?r|kod pocztowy"
    TOWN = (
        r"city|town|suburb|village|locality|county|state|province|region|country|ort|stadt|ville|commune|ciudad|localidad"
        r"|municipio|citta|comune|cidade|plaats|woonplaats|stad|miasto|kaupunki"
    )
    MAKER = (
        r"brand|manufacturer|make|maker|producer|winery|publisher|developer|marke|hersteller|erzeuger|weingut|marque"
        r"|fabricant\w*|producteur|domaine|marca|productor|bodega|produttore|cantina|merk|marka|producent|бренд|品牌"
    )
    CATEGORY = r"brand|manufacturer|make|category|type|city|town|state|country|gender|sex|colou?r|size|venue"
    VARIANT = (
        r"sizes?|colou?r\w*|vintage|platform|edition|format\w*|capacity|variants?|variation|version|flavou?r|weight|volume"
        r"|material|finish|strength|year|pages|farbe|gro(?:ss|ß)e|jahr\w*|gewicht|inhalt|seiten|couleur|taille|pointure"
        r"|millesime|annee|poids|talla|tamano|anada|ano|peso|colore|taglia|annata|anno|cor|tamanho|safra|kleur|maat"
        r"|jaar\w*|kolor|rozmiar|rocznik|rok|farg|storlek|argang|renk|beden|цвет|размер|год|颜色|尺码|尺寸|サイズ|色"
    )
    CHANGING = (
        r"stock|inventory|availab\w+|status|reviews?|ratings?|stars|sold|views|likes|votes|followers|rank\w*|count"
        r"|discount|promo\w*|timestamp|last (?:order|login|visit|contact)|batch|bestand|lager\w*|bewertung\w*|avis"
        r"|disponib\w+|recensioni|valoracion\w*|voorraad|opinie"
    )
    GROUPING = r"\w*[ck]at[e]?gor\w+|genre|type|tags?|breadcrumbs?|department|industry|rubrik|typ|tipo"
    PAYMENT = r"amount|balance|debit|credit|betrag|saldo|solde|montant|importe?|importo|bedrag|kwota|belopp|сумма|金额"
    MONTH = r"month|mob|mm|monat|\w+monat|mois|mes|mese|maand|miesiac|manad|месяц|月"
    DAY_OF_MONTH = r"day|dd|tag|\w+tag|jour|dia|giorno|dag|dzien|день|日"
    LATITUDE = r"lat|latitude|y"
    LONGITUDE = r"lon|lng|long|longitude|x"


@lru_cache(maxsize=4096)
def hints_of(header: str) -> frozenset[Hint]:
    words = re.sub(r"[\W_]+", " ", fold_text(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))).strip()
    return frozenset(hint for hint in Hint if re.search(rf"\b(?:{hint.value})\b", words))
