"""The site's routers. They are left out of the OpenAPI document."""

from app.api.site import explorer, score, scripts, train

SITE_ROUTERS = (explorer.router, scripts.router, train.router, score.router)
