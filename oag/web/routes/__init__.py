"""The addresses of the application. `api` returns JSON, and the other modules return pages."""
