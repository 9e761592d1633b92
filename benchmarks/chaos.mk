.PHONY: chaos run-scaled

# In a variable, since its comma would end an argument of `call`.
WITH_EXTRAS := -e '.[postgres,redis]'

# See docs/reliability.md. For example: make chaos ARGS="--mode scaled --faults 50"
chaos: $(DEV)/.installed
	$(DEV)/bin/python -m benchmarks.chaos $(ARGS)

run-scaled: $(RUN)/.installed
	@$(call install,$(RUN),$(WITH_EXTRAS))
	@exec $(RUN)/bin/python -m scripts.run_scaled --port $(PORT)
