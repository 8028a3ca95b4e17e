OWN_PARTS += perf-data
FULL_perf-data = tests/perf_data tests/guest/test_perf_data.py
