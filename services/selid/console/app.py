"""The web application."""

import time

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from selid.console.access import Guard, Tokens
from selid.console.mirror import Mirror
from selid.state.messages import encode
from selid.state.status import status_of


def _refuse(_: Request, refusal: HTTPException) -> Response:
    return JSONResponse({"error": refusal.detail}, refusal.status_code, refusal.headers)


def make_app(mirror: Mirror, tokens: Tokens) -> ASGIApp:
    app = FastAPI(docs_url=None, redoc_url=None)

    @app.get("/")
    @app.get("/api/v1/status")
    def status() -> Response:
        manifests = list(mirror.published.manifests.values())
        now = status_of(mirror.ledger, manifests, mirror.settings.daily_budget, time.time())
        return Response(encode(now), media_type="application/json")

    return Guard(app, mirror.settings, tokens, _refuse)
