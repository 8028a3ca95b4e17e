OWN_PARTS += top
FULL_top = tests/top
