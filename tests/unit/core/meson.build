core_test_sources = files(
)
