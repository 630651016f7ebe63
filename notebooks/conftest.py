def pytest_collectstart(collector):
    """nbval compares every output but progress bars and warnings."""
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)
