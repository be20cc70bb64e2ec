# The files that match a pattern, also when the build is in another folder.
SOURCE := $(dir $(firstword $(MAKEFILE_LIST)))
files = $(patsubst $(SOURCE)%,%,$(sort $(wildcard $(SOURCE)$(1))))

MODULE_big = killidx
OBJS = $(patsubst %.c,%.o,$(call files,src/*/*.c))
PG_CPPFLAGS = -I$(SOURCE)include
EXTENSION = killidx
DATA = killidx--1.0.sql killidx--1.0--1.1.sql
DATA_built = killidx--1.2.sql killidx--1.1--1.2.sql
PGFILEDESC = "killidx - a B-tree in which a dead entry costs once"

REGRESS = $(basename $(notdir $(call files,sql/*.sql)))
REGRESS_OPTS = --load-extension=killidx --no-locale --encoding=UTF8
ISOLATION = $(basename $(notdir $(call files,specs/*.spec)))
ISOLATION_OPTS = $(REGRESS_OPTS)
TAP_TESTS = 1

# These obtain a server of their own, and so need no PGXS: see docs/testing.md.
STANDALONE = test test-assert test-sanitize test-packaging test-libraries \
	coverage torture demo soak bench lint format dist deb

ifneq ($(filter-out $(STANDALONE),$(or $(MAKECMDGOALS),all)),)
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install PostgreSQL's server development files, or set PG_CONFIG)
endif
include $(PGXS)

PG_PROVE_FLAGS += -I $(srcdir)/t/lib

OBJECT_FOLDERS = $(addprefix $(CURDIR)/,$(sort $(dir $(OBJS))))

$(OBJS) $(OBJS:.o=.bc): $(call files,include/*/*.h) | $(OBJECT_FOLDERS)

$(OBJECT_FOLDERS):
	$(MKDIR_P) $@

# Both scripts of the current version are made from the files in "extension".
# The advisor's view takes in the query that runs without the extension.
OBJECTS_SQL = $(patsubst %,extension/%.sql,core classes switch_facts switch_steps \
	switch_commands advisor)

killidx--1.2.sql: $(OBJECTS_SQL) extension/install.sql
killidx--1.1--1.2.sql: extension/update.sql $(OBJECTS_SQL)

$(DATA_built): tools/would-it-help.sql
	printf '%s\n' '\echo Use CREATE EXTENSION or ALTER EXTENSION to load this file. \quit' >$@
	sed '$$s/;$$//' $< | sed -e '/^@would-it-help@$$/{r /dev/stdin' -e 'd;}' \
		$(filter-out $<,$^) >>$@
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

soak:
	@bench/soak/run $(if $(PG),--pg '$(PG)') $(SOAK)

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
