"""Credentials that start with a fixed marker.

This is looser than the server's list, as nobody approves a call by an error's text. The two share a test corpus.
"""

_MARKERS = """
    1//0 A3- ABSK AGE-SECRET-KEY-1 AKCp AQVN ATATT3 ATBB ATCTT3 CCIPAT_ CCIPRJ_ CFPAT- CLOJARS_ EZAK EZTK FLWSECK
    GOCSPX- GR1348941 HRKU- LTAI NRAA- NRAK- NRII- NRIQ- PMAK- SG. access-development- access-production-
    access-sandbox- amzn.mws. api_org_ apify_api_ bedrock-api-key- bkct_ bkua_ cfat_ cfk_ cfut_ cmVmdGtu csk- dapi
    dckr_oat_ dckr_pat_ ddo_ ddp_ dnkey- doo_v1_ dop_v1_ dor_v1_ dp.audit. dp.ct. dp.pt. dp.sa. dp.said. dp.scim.
    dp.st. dt0c01. dt0s01. dt0s02. duffel_live_ duffel_test_ eyJ figd_ fio-u- fm1a_ fm1r_ fm2_ fo1_ glagent- glc_
    glcbt- gldt- glffct- glft- glimt- gloas- glptt- glrt- glrtr- glsa_ glsoat- gsk_ hvb. hvr. hvs. lin_api_ lin_oauth_
    lsv2_ mlsn. nfc_ nfo_ nfp_ nfu_ ntn_ nvapi- ops_eyJ oy2 p8e- pat-eu1- pat-na1- pat-na2- pcsk_ pdl_live_apikey_
    pdl_sdbx_apikey_ phx_ pnb_ pnu_ pplx- pscale_ pul- pypi-Ag r8_ rdme_ rnd_ rubygems_ sb_secret_ sbp_ sgp_ sha256~
    shippo_live_ shippo_test_ shpat_ shpca_ shppa_ shpss_ sk.eyJ sm_aat_ sm_pat_ sm_sat_ sntrys_ sntryu_ sq0atp-
    sq0csp- sqa_ sqp_ squ_ tfp_ tk-us- tskey- tvly- vci_ vck_ vcp_ wandb_v1_ whsec_ xai- xapp- xkeysib- xoxe.
    xsmtpsib- y0_ ya29.
"""
_REST = r"(?=[\w+/=.-]{0,64}?(?:\d|[a-z][A-Z]{2}))(?:[\w+/=-]|\.(?=[\w-])){16,}"
# Markers too short or too common to count without the exact shape of the rest.
_EXACT = [
    r"(?:ABIA|ACCA)(?![ACGTUN]{16})[A-Z0-9]{16}\b",
    r"(?:aio_|da2-|ico-|napi_)[A-Za-z0-9]{26,}",
    r"API-[A-Z0-9]{26,}",
    r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk",
    r"[ps]at\.[\w-]{22}\.[A-Za-z0-9]{24}\.[A-Za-z0-9]{20,}",
    r"s\.(?=[A-Za-z]{0,23}\d)[A-Za-z0-9]{24}\b",
    r"EAA[\w-]{61,}",
    r"SK[a-f0-9]{32}\b",
    r"cio[A-Za-z0-9]{32}\b",
    r"key-[a-z0-9]{32}\b",
    r"pat[A-Za-z0-9]{14}\.[A-Za-z0-9]{64,}",
    r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24,}",
    r"secret_[A-Za-z0-9]{40,}",
    r"sl\.(?:u\.)?[\w-]{100,}",
    r"v1\.0-[a-f0-9]{24}-[a-f0-9]{100,}",
    r"[\w~.-]{3}\dQ~[\w~.-]{30,33}[\w~-]",
    r"[a-f0-9]{32}-us\d\d?\b",
    r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{40,}",
    r"[MNO][DTjz][A-Za-z0-9]{22,26}\.[\w-]{6}\.[\w-]{27,}",
    r"(?<=hooks\.slack\.com/)(?:services|workflows|triggers)/[\w/]{20,}",
    r"(?<=/api/webhooks/)\d+/[\w-]{30,}",
]
_MARKER = "|".join(marker.replace(".", r"\.") for marker in _MARKERS.split())
TOKEN = rf"(?a)(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:(?:{_MARKER}){_REST}|{'|'.join(_EXACT)})"
