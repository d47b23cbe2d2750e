"""The system: command line, studies, Tune runner, journal, tracking, analysis and report."""
