MODULE_big = killidx
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*/*.c)))
PG_CPPFLAGS = -Iinclude
EXTENSION = killidx
DATA = $(wildcard killidx--*.sql)
PGFILEDESC = "killidx - a B-tree in which a dead entry costs once"

REGRESS = $(basename $(notdir $(sort $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=killidx --no-locale --encoding=UTF8
ISOLATION = $(basename $(notdir $(sort $(wildcard specs/*.spec))))
ISOLATION_OPTS = $(REGRESS_OPTS)
TAP_TESTS = 1

# These obtain a server of their own, and so need no PGXS: see docs/testing.md.
STANDALONE = test test-assert test-sanitize test-packaging test-libraries \
	coverage torture demo bench lint format dist deb

ifneq ($(filter-out $(STANDALONE),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install PostgreSQL's server development files, or set PG_CONFIG)
endif
include $(PGXS)

PG_PROVE_FLAGS += -I $(srcdir)/t/lib

$(OBJS): $(wildcard include/*/*.h)
endif

# $(call with_server,SERVER) uses SERVER unless PG names another.
with_server = tools/with-server --pg '$(or $(PG),$(1))'
test_args = $(addprefix --suite ,$(SUITES)) $(TESTS)

.PHONY: $(STANDALONE)

test:
	@$(call with_server,default) --testing tools/test $(test_args)

test-assert:
	@$(call with_server,18) --assertions --testing tools/test $(test_args)

test-sanitize:
	@tools/with-server --pg 18-asan --testing tools/test $(test_args)

test-packaging:
	@tools/test-packaging

test-libraries:
	@tools/test-libraries $(if $(PG),--pg '$(PG)')

coverage:
	@$(call with_server,default) --testing --coverage tools/coverage $(test_args)

torture:
	@$(call with_server,18-assert) --testing tools/torture $(TORTURE)

demo:
	@bench/demo $(PG)

bench:
	@bench/run $(if $(PG),--pg '$(PG)') $(BENCH)

lint:
	@tools/lint $(LINTERS)

format:
	@tools/lint --format

dist:
	@tools/package zip

deb:
	@tools/package deb $(PG)
