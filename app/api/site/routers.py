"""The site's routers. They are left out of the OpenAPI document."""

from app.api.site import changes, explorer, index, log, model, score, scripts, sign_in, train

SITE_ROUTERS = (
    index.router,
    train.router,
    score.router,
    model.router,
    changes.router,
    log.router,
    sign_in.router,
    explorer.router,
    scripts.router,
)
