"""One module for each section of the benchmark. Each exports `run_section`."""
