report_test_sources = files(
)
