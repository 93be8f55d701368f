name: foxaudit
description: Audits CUDA kernels and Rust host code, annotates the pull request and writes SARIF.
branding:
  icon: cpu
  color: orange

inputs:
  args:
    description: Paths and flags for foxaudit, split at white space, such as `--select defects`.
    default: ""
  sarif-file:
    description: Where the SARIF report goes. Empty writes none.
    default: foxaudit.sarif
  release:
    description: The tag of a release of this action's repository to download. Empty builds the action's own source.
    default: ""

outputs:
  sarif-file:
    description: The SARIF report, for `github/codeql-action/upload-sarif`.
    value: ${{ steps.report.outputs.sarif-file }}

runs:
  using: composite
  steps:
    - name: Name the binary
      id: binary
      shell: bash
      env:
        RELEASE: ${{ inputs.release }}
      run: |
        version=${RELEASE:-$(cd "$GITHUB_ACTION_PATH" && find Cargo.toml Cargo.lock src rules -type f | LC_ALL=C sort |
          git hash-object --no-filters --stdin-paths | git hash-object --stdin)}
        echo "key=foxaudit-$RUNNER_OS-$RUNNER_ARCH-$version" >>"$GITHUB_OUTPUT"
        echo "root=$RUNNER_TEMP/foxaudit" >>"$GITHUB_OUTPUT"

    - name: Take it from the cache
      id: cache
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.binary.outputs.key }}
        path: ${{ steps.binary.outputs.root }}

    - name: Install it
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        RELEASE: ${{ inputs.release }}
        REPOSITORY: ${{ github.action_repository }}
        ROOT: ${{ steps.binary.outputs.root }}
      run: |
        if [ -z "$RELEASE" ]; then
          cd "$GITHUB_ACTION_PATH"
          exec cargo install --locked --path . --root "$ROOT"
        fi
        mkdir -p "$ROOT/bin"
        cd "$ROOT/bin"
        archive=foxaudit-$RUNNER_OS-$RUNNER_ARCH.tar.gz
        gh release download "$RELEASE" --repo "$REPOSITORY" --pattern "$archive" --pattern "$archive.sha256"
        sum=$(command -v sha256sum || echo "shasum -a 256")
        $sum --check "$archive.sha256"
        tar -xzf "$archive"
        rm "$archive" "$archive.sha256"

    # Saved now, since a job that findings fail saves nothing at its end.
    - name: Keep it in the cache
      if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.binary.outputs.key }}
        path: ${{ steps.binary.outputs.root }}

    - name: Audit
      id: report
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        ROOT: ${{ steps.binary.outputs.root }}
        SARIF: ${{ inputs.sarif-file }}
      run: |
        read -r -d '' -a args <<<"$ARGS" || true
        echo "$ROOT/bin" >>"$GITHUB_PATH"
        if [ -n "$SARIF" ]; then
          # The run below has the same status, and says why.
          "$ROOT/bin/foxaudit" "${args[@]}" --quiet --format sarif --output "$SARIF" || true
          if [ -f "$SARIF" ]; then echo "sarif-file=$SARIF" >>"$GITHUB_OUTPUT"; fi
        fi
        "$ROOT/bin/foxaudit" "${args[@]}" --format github
