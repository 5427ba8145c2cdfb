"""What a name hints at. A hint settles a case only where the values leave it open."""

from relpfn.data.columns import MOMENT_WORDS, words
from relpfn.data.date_text import BIRTH_WORDS

BIRTH = BIRTH_WORDS
MOMENT = MOMENT_WORDS | {"day", "dt", "on", "epoch", "datum", "zeit", "fecha", "tag", "jour", "dia"}
PERIOD = {
    *("year", "month", "week", "season", "period", "quarter", "yearly", "annual", "monthly", "weekly", "quarterly"),
    *("jahr", "monat", "woche", "mois", "semaine", "mes", "semana", "periodo", "mensual"),
}
RECORDED = {"created", "creation", "create", "inserted", "recorded", "reported", "logged", "erstellt", "angelegt"}
STARTED = RECORDED | {
    *("placed", "ordered", "order", "purchase", "purchased", "opened", "issued", "signup", "signed", "joined"),
    *("registered", "registration", "first", "start", "started", "hire", "hired"),
}
PROMISED = {
    *("due", "expected", "estimated", "promised", "planned", "scheduled", "required", "requested", "deadline", "eta"),
    *("limit", "target", "expires", "expiry", "maturity", "fällig", "faellig", "échéance", "vencimiento", "prevista"),
}
HAPPENED = {
    *("actual", "final", "end", "ended", "until", "deleted", "closed", "cancel", "cancelled", "canceled", "churn"),
    *("churned", "death", "resolved", "shipped", "ship", "delivered", "delivery", "returned", "return", "paid"),
    *("completed", "refunded", "approved", "received", "finished", "geliefert", "bezahlt", "storniert"),
}
REWRITTEN = {
    *("updated", "update", "modified", "edited", "changed", "last", "latest", "recent", "current", "next"),
    *("letzte", "letzter", "zuletzt", "geändert", "dernier", "derniere", "ultimo", "ultima"),
}
STATE = REWRITTEN | HAPPENED | {"status", "state", "active", "total", "lifetime", "ltv", "balance", "tier", "score"}
LASTING = {
    *("customer", "customers", "client", "clients", "user", "users", "account", "accounts", "member", "members"),
    *("subscriber", "subscribers", "patient", "patients", "employee", "employees", "product", "products", "kunden"),
}
NOT_A_DATE = {"id", "phone", "tel", "zip", "postcode", "code", "no", "nr", "number", "price", "amount", "salary"}


def hints(name: object, vocabulary: set[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))
