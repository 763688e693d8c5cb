PRESETS = {
    "summary": {"model_calls": 5, "tokens": 12_000},
    "analysis": {"model_calls": 10, "tokens": 30_000},
}
