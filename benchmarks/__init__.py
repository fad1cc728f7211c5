"""`make bench`: Fix It beside its peers, in one run. See docs/changing/performance.md."""
