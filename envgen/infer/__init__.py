"""`make --from` and `init --from`: from what a project says to the requests that suit it, best first."""
