"""Reports: self-contained HTML pages, each under 10 MB whatever it is about."""
