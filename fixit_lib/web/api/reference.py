"""The OpenAPI document, and a page made from it that needs nothing from another site."""

from functools import cache
from typing import Any, Final

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi

from fixit_lib.web.pages.rendering import render
from fixit_lib.web.problems import Problem

router = APIRouter(include_in_schema=False)

_DESCRIPTION: Final = "A task answered with 202 ends as exactly one row, or as a poison record."
_SCHEMES: Final = {
    "key": {
        "user": {
            "type": "apiKey",
            "in": "header",
            "name": "X-Fixit-User",
            "description": "The user for whom the caller acts, in UTF-8 or in the ASCII form "
            "`UTF-8''Jos%C3%A9`. Add `X-Fixit-Role: dispatcher` or `operator` for those rights, "
            "and on Azure the function key as `x-functions-key`.",
        }
    },
    "entra": {"entra": {"type": "http", "scheme": "bearer", "description": "An Entra token."}},
}


@cache
def _document(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title="Fix It", version="1", description=_DESCRIPTION, routes=app.routes)
    schemes = _SCHEMES[app.state.services.settings.auth]
    problem = Problem.model_json_schema(ref_template="#/components/schemas/{model}")
    document["components"]["schemas"] |= problem.pop("$defs") | {"Problem": problem}
    document["components"]["securitySchemes"] = schemes
    return document | {"security": [{name: [] for name in schemes}]}


@router.get("/openapi.json")
async def openapi(request: Request) -> Any:
    return _document(request.app)


@router.get("/docs")
async def docs(request: Request) -> Response:
    document, site = _document(request.app), str(request.base_url).rstrip("/")
    return render(request, "reference.html", language="en", document=document, site=site)
