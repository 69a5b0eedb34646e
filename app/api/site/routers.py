"""The site's routers. They are left out of the OpenAPI document."""

from app.api.site import scripts

SITE_ROUTERS = (scripts.router,)
