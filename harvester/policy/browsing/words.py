"""The words on buttons, in the languages of Europe. Roles and structure decide where they can; these do the rest."""

from __future__ import annotations

import re
import unicodedata

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"[^\W\d_]+")
PRICE = re.compile(r"[€$£]|\d\s?(?:kr|zł|kč|ft|lei|eur|euros?|chf)\b|\b(?:kr|eur|chf)\.?\s?\d", re.IGNORECASE)


def of_text(text: str) -> list[str]:
    """Split text into words with no case or accents, since capitals often drop their accents."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
    return _WORD.findall(bare.replace("ı", "i"))


def of_names(names: str) -> list[str]:
    """Split ids and class names, such as `loadMore` or `add-to_cart`."""
    return of_text(_HUMP.sub(" ", names))


def _set(text: str) -> frozenset[str]:
    return frozenset(of_text(text))


def _stems(text: str) -> tuple[str, ...]:
    return tuple(of_text(text))


# A consent banner has a word that begins with one of these.
COOKIES = _stems("""
    cookie tracking traceur kakor informasjonskaps eväste ciasteczk süti slapuk küpsis sīkdat sīkfail piškot kolačić
    бисквитк куки çerez galetes vafrakök""")
# Other things than banners speak of these, so the button must then accept "all".
PRIVACY = _stems("""
    consent privac gdpr rgpd dsgvo einwillig zustimmung datenschutz privatsphäre personenbezogen confidentialité privée
    samtyk samtycke privatliv integritet personvern yksityisyy toestemming consens rodo prywatno soukromí adatvédel""")
ALL = _set("""
    all everything alle allen alles tout tous todo todas todos tutto tutti tudo alla allt kaikki wszystkie wszystko vše
    všechny všetko všetky mindet összes toate tot όλων όλα всички все всі усі sve vse visais visus viską visām visas
    kõigiga kõik tümünü totes allar""")

ACCEPT = _set("""
    accept agree allow consent akzeptieren zustimmen stimme einverstanden annehmen erlauben zulassen einwilligen
    accepter accepte acceptez autoriser accord aceptar acepto permitir accetta accetto accettare acconsento consenti
    aceitar aceito concordo accepteren accepteer akkoord toestaan aanvaarden acceptér tillad godkend acceptera
    accepterar godkänn godkänner tillåt godta godtar aksepter tillat hyväksy hyväksyn salli akceptuj akceptuję
    zaakceptuj zgadzam zezwól přijmout souhlasím povolit prijať súhlasím povoliť elfogadom elfogadás elfogadása
    elfogad acceptă acceptați acord αποδοχή αποδέχομαι συμφωνώ приемам приеми принять принимаю согласен прийняти
    приймаю prihvati prihvaćam sprejmi strinjam sutinku priimti piekrītu pieņemt nõustun nõustu kabul accepta
    samþykkja""")
# These accept only where nothing else does, since any question can be answered with them.
ACKNOWLEDGE = _set("""
    ok okay got understand understood yes continue verstanden ja compris oui bon entendido vale sí capito bene
    entendi sim begrepen prima forstået förstår selvä rozumiem rozumím rendben εντάξει понятно""")
# "Continue with ads" is the free choice of a banner that also sells a subscription.
WITH = _set("with mit avec con com met med")
ADS = _set("ads advertising werbung publicité publicidad pubblicità publicidade advertenties reklamer reklam annoncer")
# A box with a word that begins so makes an offer, which "Yes" might take up.
OFFERS = _stems("newsletter nyhedsbrev nyhetsbrev nieuwsbrief subscri suscri abonn abbon prenumer subskry")
# So does one with such a word, and its "Accept" may bind the reader to something else than cookies.
DEALS = OFFERS + _stems("binding purchase notification bestell kostenpflichtig benachrichtig")
# Beside the word for cookies, or at its end, these name a document that any box may refer to.
POLICY = _stems("polic polit polít richtlinie beleid notice statement erklärung")
# A label that accepts has no other words than these. That rules out "accept only necessary" and "accept and pay".
BESIDE_ACCEPT = (
    ALL
    | WITH
    | ADS
    | _set("""
    i it s m am and to the this these our cookies cookie close continue proceed read reading site website visit browse
    browsing use of with ads for free recommended optional additional analytics that fine happy thanks enter ich bin und
    zu weiter schließen fortfahren mit werbung lesen j d les et fermer continuer suis ai las y continuar cerrar seguir
    navegando gratis de e continua chiudi ho os fechar ik ga en doorgaan sluiten verder og fortsæt luk jeg och jag kakor
    fortsätt stäng fortsett informasjonskapsler evästeet jatka się na pliki przechodzę do serwisu a az süti sütiket sunt
    των и se su ediyorum das ist c est va""")
)

# A label that shows more begins with one of these.
SHOW = _set("""
    load show view see read expand display zeige zeigen laden lade voir afficher charger lire ver mostrar cargar leer
    mostra carica vedi leggi visualizza carregar toon laad bekijk lees vis visa indlæs hent læs ladda läs last les
    näytä lataa lue pokaż załaduj wczytaj zobacz czytaj načíst zobrazit načítať zobraziť mutass încarcă vezi afișează
    δείτε φόρτωση εμφάνιση покажи зареди виж показать загрузить показати завантажити prikaži učitaj naloži rodyti
    rādīt ielādēt näita laadi sýna katso scopri""")
# These begin such a label only before "more" or "all". Danish "se" is also the French for "oneself".
BEFORE_MORE = _set("se even noch encore nog még mai")
# After such a verb these make a greeting, as in "See you there".
PERSONS = _set("you ya u")
MORE = _set("""
    more older mehr weitere ältere plus más più altri altre altro mais meer oudere flere mere fler mer lisää więcej
    další více ďalšie viac további továbbiak több περισσότερα още ещё ще više več daugiau vairāk rohkem veel daha més
    multe kolejne starsze ældre äldre fleiri fazla もっと見る もっと読む
    さらに表示 加载更多 查看更多 載入更多 더보기 المزيد עוד""")
# These follow the thing in some languages, as in "Kommentare anzeigen".
SHOW_LAST = _set("anzeigen laden einblenden aufklappen tonen weergeven betöltése göster")
# These turn a label round, as in "Ne plus recevoir".
LESS = _set("""
    less fewer hide weniger moins menos meno minder færre färre mindre vähemmän mniej méně menej
    not nicht keine ne non não niet ikke inte nie älä""")
NEXT = _set("""
    next nächste nächstes nächster weiter suivant suivante suite siguiente successivo successiva avanti seguinte
    próximo volgende næste nästa neste seuraava następny další következő următorul επόμενο""")
PLAY = _set("""
    play abspielen wiedergabe lecture lire reproducir riproduci reproduzir afspelen afspil spela spill toista odtwórz
    přehrát prehrať lejátszás redare αναπαραγωγή""")
# These are whole labels, as `of_text` gives them.
READ_ON = (
    "continue reading", "keep reading", "weiterlesen", "continuer la lecture", "seguir leyendo", "continuar leyendo",
    "continua a leggere", "continuar a ler", "continuar lendo", "verder lezen", "fortsatt lasa", "jatka lukemista",
)  # fmt: skip
COMMENTS = _set("""
    comments replies kommentare antworten commentaires réponses comentarios respuestas commenti comentários reacties
    kommentarer kommenttia komentarze""")
# A label that begins with one of these is a heading, as "How to apply" is.
ASKING = _set("""
    how what why when where who which wie warum wann wo welche pourquoi quand cómo qué cuándo dónde perché quando hoe
    wat waarom hvordan hvad hva hvorfor hvornår hvor hur vad varför miten miksi jak dlaczego""")
NO = _set("no nein non nej nei nee não ei nie")
NEXT_SIGNS = frozenset("›»>→❯⟩▶►")

# A control with such a word is never pressed.
ACTIONS = _set("""
    delete remove erase discard clear reset cancel buy purchase order pay checkout cart basket add book reserve bid
    donate vote like unlike dislike upvote downvote favourite favorite follow unfollow subscribe unsubscribe join
    register signup logout signout logoff out off send submit post publish save share flag block confirm apply
    approve invite upgrade finish rate sign later bookmark empty leave mark withdraw bet
    später merken leeren verlassen tard vider quitter tarde vaciar tardi svuota senere senare
    löschen entfernen kaufen bestellen bezahlen warenkorb kasse buchen spenden abstimmen gefällt abonnieren abo
    abbestellen abmelden ausloggen registrieren senden absenden speichern teilen melden bestätigen hinzufügen
    supprimer effacer retirer acheter commander payer panier ajouter réserver voter aime suivre abonner abonne
    désabonner déconnexion déconnecter inscrire envoyer enregistrer partager signaler confirmer
    eliminar borrar comprar pagar carrito cesta añadir reservar donar votar gusta suscribirse suscribirme suscríbete
    sesión salir enviar guardar compartir confirmar apagar excluir carrinho adicionar gosto curtir subscrever assinar
    sair elimina cancella rimuovi acquista compra ordina paga carrello aggiungi prenota vota piace segui iscriviti
    abbonati esci invia salva condividi conferma
    verwijder verwijderen kopen koop bestel betalen winkelwagen toevoegen stem stemmen leuk volg volgen abonneer
    uitloggen afmelden verzenden verstuur opslaan delen
    slet slett fjern køb kjøp bestil bestill betal kurv handlekurv tilføj synes liker følg abonnér tilmeld afmeld ud ut
    gem radera bort köp beställ betala varukorg lägg rösta gilla följ prenumerera skicka spara dela
    poista osta tilaa maksa ostoskoriin koriin äänestä tykkää seuraa ulos lähetä tallenna
    usuń kup zamów zapłać koszyka dodaj głosuj zagłosuj lubię polub obserwuj subskrybuj wyloguj wyślij zapisz
    smazat odstranit koupit objednat košíku hlasovat líbí odebírat odhlásit odeslat uložit vymazať kúpiť odhlásiť
    törlés vásárlás kosárba szavazás szavazok tetszik feliratkozás kijelentkezés küldés
    șterge cumpără coș votează abonează deconectare trimite διαγραφή αγορά καλάθι ψήφισε εγγραφή αποσύνδεση αποστολή
    изтрий купи изход удалить купить корзину голосовать нравится подписаться выйти отправить видалити купити вийти
    obriši izbriši kupi odjava ištrinti pirkti atsijungti dzēst pirkt kustuta sil satın sepete beğen abone çıkış""")
# These are actions on a button, as in "Show your support", but topics on a tab.
PLEDGES = _set("support interest folgen")
# These actions are also nouns, as in "Book reviews" and "Weitere Folgen".
ALSO_NOUNS = PLEDGES | _set("book order post share rate sign mark block flag bid bet reserve register leave purchase")
# After one of those, these show that it is a verb, as in "Book now".
AFTER_VERB = _set("""
    now today here online again a an the this these that it us me my your all more as in on up out off for to with""")
# These add a second command to a label, as in "Show all and delete".
JOINING = _set("and then to by with und zum mit et pour avec y e con para per en om met og och med ja i a")
# "More of this" says what a reader likes.
THIS = _set("""
    this these that those davon hiervon dergleichen ça cela ceci esto eso así questo così isto disto dit hiervan zulke
    dette detta sådan sånt tätä tällaista takich""")
ABOUT = _set("about on über sur sobre su over om")
# A button that has one of these, and no words, rates, likes, buys or deletes.
ACTION_SIGNS = frozenset("👍👎❤♥♡💙★☆⭐🔖🛒🗑")
# Programmers name things in English. Words such as "order" and "block" are left out, since style sheets use them too.
ACTIONS_IN_NAMES = _set("""
    delete remove destroy trash buy purchase checkout cart basket donate vote upvote downvote like unlike dislike
    favourite favorite follow unfollow subscribe unsubscribe logout signout logoff""")
# A request with such a name says that it reads.
READING = _set("""
    get load loadmore more next fetch list listing search query queries find filter browse feed tab results page paging
    pager paginate pagination player playback manifest""")
# A field with such a name, and a number, says which part of a list is wanted.
POSITIONS = _set(
    "page paged pagenum pagenumber pageno pg offset skip start from limit seite pagina side sida sivu strona"
)
# A request that has a step of its path or a field with such a name reports on the reader.
REPORTING = _set("analytics event track tracking collect beacon telemetry metrics stats log pixel ingest rum")
# A banner's other buttons have such names, as in `accept-necessary`.
NOT_ALL_IN_NAMES = _set("""
    reject decline deny refuse disagree necessary essential required only selected selection minimal settings
    preferences manage customize options without not no pay paid pur premium""")
