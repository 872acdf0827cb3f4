report_sources += files(
)
