# For RHEL 9 and its rebuilds, with the CRB and EPEL repositories. See docs/install.md.
Name:           ibsmd
Version:        0.3.0
Release:        1%{?dist}
Summary:        InfiniBand subnet manager
License:        MIT
Source0:        ibsmd.tar.gz

BuildRequires:  gcc
BuildRequires:  meson >= 0.61
BuildRequires:  python3
BuildRequires:  scdoc
BuildRequires:  pkgconfig(glib-2.0) >= 2.68
BuildRequires:  pkgconfig(gnutls)
BuildRequires:  pkgconfig(jansson) >= 2.14
BuildRequires:  pkgconfig(libcrypt)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libedit)
BuildRequires:  pkgconfig(libibmad)
BuildRequires:  pkgconfig(libibumad)
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libuv)
BuildRequires:  pkgconfig(libxxhash)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(yaml-0.1)

# ibsmd loads these when an HTTP port or the webhook is turned on, so rpmbuild does not see them.
Requires:       libmicrohttpd
Requires:       gnutls
Recommends:     libcurl
# For logrotate's signal.
Recommends:     procps-ng
Recommends:     rdma-core
Suggests:       infiniband-diags

%description
ibsmd discovers an InfiniBand fabric, assigns its addresses, routes it free of
credit loops, repairs it after faults and answers its hosts' queries. It reads
OpenSM's configuration and can run beside it, as master or standby.

The package holds the daemon and its console, ibsmctl. The service is neither
enabled nor started by installing it.

%prep
%setup -q -n ibsmd

%build
%set_build_flags
meson setup build-rpm --buildtype=plain --prefix=%{_prefix} --sbindir=%{_sbindir}
meson compile -C build-rpm %{?_smp_mflags}

%install
meson install -C build-rpm --no-rebuild --destdir %{buildroot}
mv %{buildroot}%{_datadir}/zsh/{vendor-completions,site-functions}
install -m 644 CHANGELOG.md %{buildroot}%{_datadir}/doc/ibsmd
install -d %{buildroot}%{_sysconfdir}/{default,ibsmd,logrotate.d}
install -m 644 debian/ibsmd.default %{buildroot}%{_sysconfdir}/default/ibsmd
sed 's/start-stop-daemon.*/pkill --signal USR1 --exact ibsmd || true/' debian/ibsmd.logrotate \
    >%{buildroot}%{_sysconfdir}/logrotate.d/ibsmd

# A subnet manager starts, and restarts, only when its administrator says so.
%post
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

# Removing the package stops every manager, which hands over to a standby. An upgrade stops none.
%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl stop ibsmd.service 'ibsmd@*.service' || :
    systemctl disable ibsmd.service ibsmd@.service || :
fi

%files
%license LICENSE
%{_sbindir}/ibsmd
%{_sbindir}/ibsmctl
%{_prefix}/lib/systemd/system/ibsmd*.service
%dir %{_sysconfdir}/ibsmd
%config(noreplace) %{_sysconfdir}/default/ibsmd
%config(noreplace) %{_sysconfdir}/logrotate.d/ibsmd
%{_datadir}/ibsmd/
%{_datadir}/bash-completion/completions/ibsmctl
%{_datadir}/zsh/site-functions/_ibsmctl
%doc %{_datadir}/doc/ibsmd/
%{_mandir}/man[58]/ibsm*
