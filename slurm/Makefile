# Builds the SPANK plugin against the Slurm headers in sight. Slurm loads it only in that release.
PREFIX ?= /usr/local
OUT ?= ../target/slurm
CFLAGS ?= -O2 -Wall -Wextra

libraries = $(OUT)/rocprof-dist.so $(OUT)/rocprof-dist-hydra.so
link = $(CC) $(CPPFLAGS) $(CFLAGS) -shared -fPIC $(LDFLAGS)

.PHONY: all install

# Always rebuilt: it takes a moment, and PREFIX or Slurm may have changed.
all:
	mkdir -p "$(OUT)"
	$(link) -DPREFIX='"$(PREFIX)"' -o "$(OUT)/rocprof-dist.so" plugin/plugin.c -ldl
	$(link) -o "$(OUT)/rocprof-dist-hydra.so" plugin/hydra.c

install: all
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib/rocprof-dist" $(libraries)
