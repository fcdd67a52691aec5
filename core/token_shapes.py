"""Credentials that start with a fixed marker, for previews and logs.

The client has a list of its own. To add a kind, add it to both and to the corpus in `tests/support/fake_tokens.py`.
"""

import re
from collections.abc import Iterator
from functools import cache

# Start, end and kind.
Found = tuple[int, int, str]

_ALNUM = "[A-Za-z0-9]"
_HEX = "[a-fA-F0-9]"
_URLSAFE = r"[\w-]"
_BASE64 = r"[\w+/=-]"
_DOTTED = r"(?:[\w+/=-]|\.(?=[\w-]))"
# For a marker that an identifier could start with too: the rest has a digit, or capitals in a row among small letters.
_RANDOM = r"(?=[\w+/=-]{0,64}?(?:\d|[a-z][A-Z]{2}))"
_UUID = rf"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"
# Unlike an attribute of `s` in source code, it has a digit, and does not start with two words.
_LEGACY_VAULT = (
    rf"(?![A-Z]?[a-z]{{3,12}}[A-Z][a-z]{{3}})(?=[A-Za-z]{{0,23}}\d)(?=[a-z0-9]{{0,23}}[A-Z]){_ALNUM}{{24}}(?![\w(])"
)
_NOT_DNA = "(?![ACGTUN]{16})"

# The kind, its markers, and a pattern for the rest. These count even in the middle of a word.
_ANYWHERE = [
    ("Secondkey token", "secondkey_", _URLSAFE + "{43,}"),
    ("Anthropic key", "sk-ant-", _URLSAFE + "{20,}"),
    ("AWS access key", "AKIA ASIA", r"(?=[A-Z]{0,15}\d)[A-Z0-9]{16,}"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", _ALNUM + r"{20}\w*"),
    ("GitHub token", "github_pat_", r"\w{22,}"),
    (
        "GitLab token",
        "glpat- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- gloas- glsoat- glffct- GR1348941",
        _URLSAFE + r"{20,}(?:\.\w\w\.\w{9})?",
    ),
    ("Google key", "AIza", _URLSAFE + "{30,}"),
    ("Google key", "GOCSPX-", _URLSAFE + "{20,}"),
    ("Google token", "ya29.", rf"(?:\w\.)?{_URLSAFE}{{20,}}"),
    ("Hugging Face token", "hf_ api_org_", _ALNUM + "{30,}"),
    ("npm token", "npm_", _ALNUM + "{30,}"),
    ("PyPI token", "pypi-Ag", _URLSAFE + "{30,}"),
    ("Slack token", "xox", rf"(?:e\.xox[bp]|[abcdeoprs])-(?={_URLSAFE}{{0,64}}\d){_URLSAFE}{{10,}}"),
    ("Slack token", "xapp-", _RANDOM + _URLSAFE + "{10,}"),
    ("Stripe key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", _ALNUM + "{10,}"),
    ("webhook secret", "whsec_", "[A-Za-z0-9+/]{16,}={0,2}"),
]
# These count only at the start of a word.
_AT_WORD_START = [
    ("1Password token", "ops_eyJ", _BASE64 + "{20,}"),
    ("1Password secret key", "A3-", "[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}"),
    ("Adafruit key", "aio_", _RANDOM + _ALNUM + "{28,}"),
    ("Adobe secret", "p8e-", _URLSAFE + "{32,}"),
    ("age key", "AGE-SECRET-KEY-1", _ALNUM + "{50,}"),
    ("Airtable token", "pat", rf"{_ALNUM}{{14}}\.{_ALNUM}{{64,}}"),
    ("Alibaba Cloud key", "LTAI", rf"{_RANDOM}{_ALNUM}{{12,24}}(?!{_ALNUM})"),
    ("Amazon MWS token", "amzn.mws.", _UUID),
    ("Apify token", "apify_api_", _ALNUM + "{30,}"),
    ("Artifactory token", "AKCp cmVmdGtu", _ALNUM + "{50,}"),
    ("Atlassian token", "ATATT3 ATCTT3", _BASE64 + "{30,}"),
    (
        "AWS access key",
        "AKIA ASIA ABIA ACCA",
        rf"{_NOT_DNA}(?:(?=[A-Z]{{0,15}}\d)[A-Z0-9]{{16,}}|[A-Z]{{16}}(?![A-Z0-9]))",
    ),
    ("AWS AppSync key", "da2-", r"[a-z0-9]{26}(?![\w-])"),
    ("AWS Bedrock key", "ABSK bedrock-api-key-", _RANDOM + _BASE64 + "{60,}"),
    ("Bitbucket password", "ATBB", _RANDOM + _BASE64 + "{28,}"),
    ("Brevo key", "xkeysib- xsmtpsib-", _URLSAFE + "{60,}"),
    ("Buildkite token", "bkua_ bkct_", _DOTTED + "{30,}"),
    ("Cerebras key", "csk-", _ALNUM + "{40,}"),
    ("CircleCI token", "CCIPAT_ CCIPRJ_", r"\w{30,}"),
    ("Clojars token", "CLOJARS_", _ALNUM + "{60,}"),
    ("Cloudflare key", "v1.0-", rf"{_HEX}{{24}}-{_HEX}{{100,}}"),
    ("Cloudflare token", "cfk_ cfut_ cfat_", _ALNUM + "{40,}"),
    ("Contentful token", "CFPAT-", _URLSAFE + "{40,}"),
    ("crates.io token", "cio", rf"{_RANDOM}{_ALNUM}{{32}}(?!\w)"),
    ("Databricks token", "dapi", rf"{_HEX}{{32,}}(?:-\d)?"),
    ("Defined Networking key", "dnkey-", _RANDOM + _BASE64 + "{60,}"),
    ("Deno token", "ddp_ ddo_", _ALNUM + "{36,}"),
    ("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", _ALNUM + "{40,}"),
    ("Docker token", "dckr_pat_ dckr_oat_", _URLSAFE + "{20,}"),
    (
        "Doppler token",
        "dp.pt. dp.st. dp.sa. dp.said. dp.ct. dp.scim. dp.audit.",
        rf"(?:{_URLSAFE}{{1,40}}\.)?{_ALNUM}{{40,}}",
    ),
    ("Dropbox token", "sl.u. sl.", _RANDOM + _URLSAFE + "{100,}"),
    ("Duffel token", "duffel_live_ duffel_test_", _BASE64 + "{40,}"),
    ("Dynatrace token", "dt0c01. dt0s01. dt0s02.", rf"{_ALNUM}{{8,24}}\.{_ALNUM}{{60,}}"),
    ("EasyPost key", "EZAK EZTK", _RANDOM + _ALNUM + "{54,}"),
    ("ElevenLabs key", "sk_", _HEX + "{48,}"),
    ("Facebook token", "EAA", rf"[A-Za-z](?!AA){_RANDOM}{_ALNUM}{{90,}}+(?![+/=])"),
    ("Figma token", "figd_", _URLSAFE + "{30,}"),
    ("Flutterwave key", "FLWSECK- FLWSECK_TEST-", _URLSAFE + "{12,}"),
    ("Fly.io token", "fo1_ fm1a_ fm1r_ fm2_", _RANDOM + _BASE64 + "{40,}"),
    ("Frame.io token", "fio-u-", _BASE64 + "{60,}"),
    ("Google token", "1//0", _URLSAFE + "{40,}"),
    ("Grafana token", "glsa_ glc_ eyJrIjoi", _RANDOM + _BASE64 + "{32,}"),
    ("Groq key", "gsk_", _ALNUM + "{40,}"),
    ("Harness token", "pat. sat.", rf"{_URLSAFE}{{22}}\.{_ALNUM}{{24}}\.{_ALNUM}{{20,}}"),
    ("Heroku key", "HRKU-", _URLSAFE + "{30,}"),
    ("HubSpot token", "pat-na1- pat-na2- pat-eu1-", _URLSAFE + "{36,}"),
    ("Infracost key", "ico-", rf"{_RANDOM}{_ALNUM}{{32}}(?![\w-])"),
    ("Langfuse key", "sk-lf-", _UUID),
    ("LangSmith key", "lsv2_pt_ lsv2_sk_", r"\w{32,}"),
    ("Linear key", "lin_api_ lin_oauth_", _ALNUM + "{32,}"),
    ("MailerSend token", "mlsn.", _ALNUM + "{60,}"),
    ("Mailgun key", "key-", rf"{_RANDOM}[a-z0-9]{{32}}(?![\w-])"),
    ("Mapbox token", "sk.eyJ", _DOTTED + "{30,}"),
    ("Neon key", "napi_", _RANDOM + _ALNUM + "{60,}"),
    ("Netlify token", "nfp_ nfc_ nfo_ nfu_", _ALNUM + "{30,}"),
    ("New Relic key", "NRAK- NRII- NRAA- NRIQ-", _URLSAFE + "{25,}"),
    ("Notion token", "ntn_ secret_", _RANDOM + _ALNUM + "{40,}"),
    ("NuGet key", "oy2", r"[a-z0-9]{43}(?!\w)"),
    ("NVIDIA key", "nvapi-", _RANDOM + _URLSAFE + "{40,}"),
    ("Octopus Deploy key", "API-", r"(?=[A-Z]{0,25}\d)[A-Z0-9]{26,}"),
    ("OpenRouter key", "sk-or-v1-", _ALNUM + "{32,}"),
    ("OpenAI key", "sk-", rf"(?:(?:proj|svcacct|admin|None)-{_URLSAFE}{{20,}}|{_ALNUM}{{20}}{_URLSAFE}*)"),
    ("OpenShift token", "sha256~", _URLSAFE + "{43,}"),
    ("Paddle key", "pdl_live_apikey_ pdl_sdbx_apikey_", r"\w{50,}"),
    ("Perplexity key", "pplx-", _ALNUM + "{40,}"),
    ("Pinecone key", "pcsk_", _RANDOM + r"\w{40,}"),
    ("Plaid token", "access-production- access-development- access-sandbox-", _UUID),
    ("PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", _DOTTED + "{30,}"),
    ("PostHog key", "phx_", _ALNUM + "{40,}"),
    ("Postman key", "PMAK-", _URLSAFE + "{50,}"),
    ("Prefect key", "pnu_ pnb_", _ALNUM + "{36,}"),
    ("Pulumi token", "pul-", _ALNUM + "{40,}"),
    ("ReadMe key", "rdme_", _ALNUM + "{60,}"),
    ("Render key", "rnd_", _RANDOM + _ALNUM + "{24,}"),
    ("Replicate token", "r8_", _ALNUM + "{36,}"),
    ("Resend key", "re_", rf"{_RANDOM}{_ALNUM}{{8}}_{_ALNUM}{{24,}}"),
    ("RubyGems key", "rubygems_", _ALNUM + "{48,}"),
    ("Scalingo token", "tk-us-", _RANDOM + _URLSAFE + "{48,}"),
    ("SendGrid key", "SG.", rf"{_URLSAFE}{{16,32}}\.{_URLSAFE}{{30,}}"),
    ("Sentry token", "sntrys_ sntryu_", _BASE64 + "{40,}"),
    ("SettleMint token", "sm_pat_ sm_aat_ sm_sat_", _ALNUM + "{16,}"),
    ("Shippo token", "shippo_live_ shippo_test_", _ALNUM + "{40,}"),
    ("Shopify token", "shpat_ shpca_ shppa_ shpss_", _ALNUM + "{32,}"),
    ("SonarQube token", "squ_ sqp_ sqa_", _ALNUM + "{40,}"),
    ("Sourcegraph token", "sgp_", _RANDOM + r"\w{40,}"),
    ("Square token", "sq0atp- sq0csp-", _URLSAFE + "{22,}"),
    ("Square token", "EAAA", rf"(?!A){_RANDOM}{_URLSAFE}{{60}}(?![\w+/=-])"),
    ("Supabase key", "sbp_ sb_secret_", _RANDOM + _URLSAFE + "{30,}"),
    ("Tailscale key", "tskey-", _RANDOM + _URLSAFE + "{20,}"),
    ("Tavily key", "tvly-", _RANDOM + _URLSAFE + "{30,}"),
    ("Twilio key", "SK", rf"[a-f0-9]{{32}}(?!{_ALNUM})"),
    ("Typeform token", "tfp_", _RANDOM + _URLSAFE + "{40,}"),
    ("Vault token", "hvs. hvb. hvr.", _RANDOM + _URLSAFE + "{24,}"),
    ("Vault token", "s.", rf"(?<![.\w]s\.){_LEGACY_VAULT}"),
    ("Vercel token", "vcp_ vck_ vci_", _ALNUM + "{24,}"),
    ("Weights & Biases key", "wandb_v1_", r"\w{70,}"),
    ("xAI key", "xai-", _ALNUM + "{40,}"),
    ("Yandex Cloud key", "AQVN", rf"{_RANDOM}{_URLSAFE}{{35,38}}(?!{_URLSAFE})"),
    ("Yandex token", "y0_", _RANDOM + _URLSAFE + "{50,}"),
    ("JWT", "eyJ", rf"(?<![_-]eyJ){_URLSAFE}{{8,}}+\.{_URLSAFE}*+(?:\.{_URLSAFE}{{8,}}+){{1,3}}"),
]
# The lead-in stays visible, as it says where the call goes. The group is the secret.
_AFTER_A_LEAD = [
    ("Telegram bot token", rf":(?<=\d{{6}}:)(AA{_URLSAFE}{{30,}}|{_URLSAFE}{{35}}(?!{_URLSAFE}))"),
    ("Slack webhook", rf"hooks\.slack\.com/(?:services|workflows|triggers)/(?:\w+/){{2,3}}({_ALNUM}{{16,}})"),
    ("Discord webhook", rf"/api/webhooks/\d+/({_URLSAFE}{{30,}})"),
]
# The marker is inside or at the end. Each is searched for only in a word that holds its marker.
_MARKED_INSIDE = [
    ("Entra ID secret", "Q~", r"(?<![\w~.-])[\w~.-]{3}\dQ~[\w~.-]{30,33}[\w~-]"),
    ("Mailchimp key", "-us", rf"(?<!{_ALNUM})[a-f0-9]{{32}}-us\d\d?(?![\w-])"),
    ("MaxMind key", "_mmk", rf"(?<!{_ALNUM}){_ALNUM}{{6}}_{_ALNUM}{{29}}_mmk"),
    ("Terraform token", ".atlasv1.", rf"(?<!{_ALNUM}){_ALNUM}{{14}}\.atlasv1\.[\w=-]{{40,}}"),
    ("Discord bot token", ".", rf"(?<![\w-])[MNO][DTjz]{_ALNUM}{{22,26}}\.{_URLSAFE}{{6}}\.{_URLSAFE}{{27,}}"),
]
# Every token lies within one of these. Most text has few, so the long search below reads little of it.
# With every character of a word turned into x, finding them is a search for a literal, which is far faster.
_AS_X = bytes(ord("x" if re.match(r"[\w.:~+/=-]", chr(code), re.ASCII) else " ") for code in range(256))
_SHORTEST = 15
_LONG_WORD = re.compile(b"x" * _SHORTEST + b"x*")
_BEARER = re.compile(r"Bearer ((?=[\w.~+/-]{0,64}\d)[\w.~+/-]{16,}=*)", re.ASCII)


def _after_word_start(marker: str) -> str:
    """A word also starts after a spelt-out `\\n` or `%20`."""
    return rf"(?:(?<!{_ALNUM}{marker})|(?<=\\[nrt]{marker})|(?<=%\w\w{marker}))"


@cache
def _search() -> tuple[re.Pattern[str], list[str]]:
    """One pattern for all kinds, and the kind of each of its groups. It branches on the first character, for speed."""
    branches: dict[str, list[tuple[str, str]]] = {}
    for table in (_ANYWHERE, _AT_WORD_START):
        for kind, markers, rest in table:
            for marker in markers.split():
                start = _after_word_start(re.escape(marker)) if table is _AT_WORD_START else ""
                branches.setdefault(marker[0], []).append((kind, f"{re.escape(marker[1:])}{start}{rest}()"))
    patterns = [f"{first}(?:{'|'.join(pattern for _, pattern in shapes)})" for first, shapes in branches.items()]
    kinds = [kind for shapes in (*branches.values(), _AFTER_A_LEAD) for kind, _ in shapes]
    return re.compile("|".join([*patterns, *(pattern for _, pattern in _AFTER_A_LEAD)]), re.ASCII), kinds


_INSIDE = [(kind, marker, re.compile(pattern, re.ASCII)) for kind, marker, pattern in _MARKED_INSIDE]


def find_tokens(text: str) -> Iterator[Found]:
    """Finds can overlap, and come in no particular order."""
    if len(text) < _SHORTEST:
        return
    for word in _LONG_WORD.finditer(text.encode("ascii", "replace").translate(_AS_X)):
        search, kinds = _search()
        for match in search.finditer(text, *word.span()):
            group = match.lastindex or 0
            yield match.start(group if match[group] else 0), match.end(), kinds[group - 1]
        for kind, marker, pattern in _INSIDE:
            if len(word[0]) > 32 and text.find(marker, *word.span()) >= 0:
                yield from ((*match.span(), kind) for match in pattern.finditer(text, *word.span()))
    if "Bearer " in text:
        yield from ((*match.span(1), "token") for match in _BEARER.finditer(text))
