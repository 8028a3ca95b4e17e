OWN_PARTS += debuginfod
FULL_debuginfod = tests/debuginfod
