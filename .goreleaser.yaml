version: 2
project_name: berth

builds:
  - main: ./cmd/berth
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/berth/berth/internal/entry/cli.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files: [LICENSE, README.md, docs, examples, deploy]
    format_overrides:
      - goos: windows
        formats: [zip]

checksum:
  name_template: checksums.txt

release:
  github: {owner: berth, name: berth}
  draft: true

# The manifest is written to dist/krew, with each archive's checksum, to be proposed to an index by hand.
krews:
  - name: berth
    skip_upload: true
    homepage: https://github.com/berth/berth
    short_description: Explain Pending pods and preview taints and drains
    description: |
      Says why a pod is Pending and how to fix it, shows what a taint or a drain
      would do before it is done, and finds placement mistakes in manifests.
