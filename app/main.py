"""The application, for `uvicorn app.main:app`."""

from app.api.application import Application
from app.settings import Settings

app = Application(Settings())
