# build/tests/history_day writes a made-up day, and history_pack packs one, with the product's code.

HISTORY_TOOLS = build/tests/history_day build/tests/history_pack

$(HISTORY_TOOLS): build/tests/%: build/tests/bench/%.o $(filter-out build/user/main.o,$(OBJECTS))
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -Wl,--gc-sections $(WRAPS) -o $@ $^ $(LIBS)

-include $(HISTORY_TOOLS:build/tests/%=build/tests/bench/%.d)
