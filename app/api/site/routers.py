"""The site's routers. They are left out of the OpenAPI document."""

from app.api.site import explorer, scripts

SITE_ROUTERS = (explorer.router, scripts.router)
