def pytest_collectstart(collector):
    """nbval compares every output but progress bars, warnings and sliders' pictures."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)
        collector.sanitize_patterns[r"data:image/\w+;base64,[\w+/=]+"] = "a picture"
