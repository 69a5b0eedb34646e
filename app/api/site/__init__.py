"""The site: pages that show what the public routes answer, with scripts that call those routes to change anything."""
