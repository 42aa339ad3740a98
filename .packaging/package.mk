# Installing, the Debian package and the static build.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
BASH_COMPLETION_DIR ?= $(DATADIR)/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions
INSTALL ?= install
STRIP ?= strip

.PHONY: install uninstall deb static test-packaging

install: $(BUILD)/ptop $(BUILD)/ptop.1
	$(INSTALL) -D -m 755 $(BUILD)/ptop "$(DESTDIR)$(BINDIR)/ptop"
	$(INSTALL) -D -m 644 $(BUILD)/ptop.1 "$(DESTDIR)$(MANDIR)/man1/ptop.1"
	$(INSTALL) -D -m 644 .packaging/completion/ptop.bash "$(DESTDIR)$(BASH_COMPLETION_DIR)/ptop"
	$(INSTALL) -D -m 644 .packaging/completion/_ptop "$(DESTDIR)$(ZSH_COMPLETION_DIR)/_ptop"

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/ptop" "$(DESTDIR)$(MANDIR)/man1/ptop.1" \
		"$(DESTDIR)$(BASH_COMPLETION_DIR)/ptop" "$(DESTDIR)$(ZSH_COMPLETION_DIR)/_ptop"

$(BUILD)/ptop.1: .packaging/ptop.1 Makefile
	@mkdir -p $(@D)
	$(call SAY,MAN)sed 's/@VERSION@/$(VERSION)/' $< >$@

deb:
	rm -rf $(BUILD)/deb
	+@$(REMAKE) install DESTDIR=$(BUILD)/deb/debian/ptop PREFIX=/usr \
		ZSH_COMPLETION_DIR=/usr/share/zsh/vendor-completions
	STRIP='$(STRIP)' .packaging/deb/build $(BUILD)/deb $(VERSION) $(BUILD)

# Debian has no static Zydis, so Capstone stands in.
STATIC_LIBRARIES = -Wl,--start-group $(subst -lZydis,-lcapstone,$(LIBRARIES)) -Wl,--end-group

static:
	+@$(REMAKE) BUILD=$(BUILD)/static CPPFLAGS='$(CPPFLAGS) -DPTOP_STATIC' \
		$(BUILD)/static/standalone
	$(STRIP) -o $(BUILD)/ptop-static $(BUILD)/static/standalone

# The linker warns of each function that would load a shared object at run time.
$(BUILD)/standalone: $(BUILD)/tui/main.o $(BUILD)/.packaging/static/standalone.o \
		     $(BUILD)/terminals.c $(BUILD)/libptop.a
	$(call SAY,LINK)$(LINK) -static-pie -Wl,--gc-sections,--wrap=newterm,--fatal-warnings \
		-o $@ $^ $(STATIC_LIBRARIES) $(LDLIBS)

$(BUILD)/terminals.c: .packaging/static/terminals
	@mkdir -p $(@D)
	$(call SAY,TERMS)$< >$@

test-packaging:
	@.ci/packages/install build test packaging
	+@$(REMAKE) all
	$(PYTEST) tests/packaging
