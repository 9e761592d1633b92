.PHONY: chaos run-scaled

# See docs/reliability.md. For example: make chaos ARGS="--mode scaled --faults 50"
chaos: $(DEV)/.installed
	$(DEV)/bin/python -m benchmarks.chaos $(ARGS)

run-scaled: $(RUN)/.installed
	@$(call install,$(RUN),-e '.[postgres,redis]')
	@exec $(RUN)/bin/python -m scripts.run_scaled --port $(PORT)
