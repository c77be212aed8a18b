#!/bin/bash
# Builds a stand-in task image named $1, laid out like those of both suites, and prints its base
# commit. The image has no C library in the usual places: git and bash bring their own, in /carried.
set -euo pipefail
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cd "$root"
mkdir -p bin etc root tmp usr/bin carried opt/miniconda3/{bin,envs/testbed/bin} testbed/tests
chmod 1777 tmp
echo 'root:x:0:0::/root:/bin/sh' >etc/passwd
echo 'PRETTY_NAME="Stand-in"' >etc/os-release
cp "$(command -v busybox)" bin/
for applet in $(busybox --list | grep -vx busybox); do ln -s busybox "bin/$applet"; done
for program in /usr/bin/git /bin/bash; do
    libraries=$(ldd "$program" | grep -o '/[^ ]*')
    cp -Lf $libraries "$program" carried/
    loader=$(basename "$(grep /ld- <<<"$libraries")")
    name=$(basename "$program")
    printf '#!/bin/sh\nexec /carried/%s --library-path /carried /carried/%s "$@"\n' "$loader" "$name" >"bin/$name"
    chmod +x "bin/$name"
done

echo 'conda() { export PATH=/opt/miniconda3/envs/$2/bin:$PATH; }' >opt/miniconda3/bin/activate
cat >opt/miniconda3/envs/testbed/bin/check <<'END'
#!/bin/sh
for test in tests/*.sh; do
    if sh "$test"; then echo "PASSED $test"; else echo "FAILED $test" && status=1; fi
done
exit ${status:-0}
END
chmod +x opt/miniconda3/envs/testbed/bin/check

cd testbed
export GIT_{AUTHOR,COMMITTER}_{NAME=Tester,EMAIL=tester@example.org,DATE='1000000000 +0000'}
echo 'total() { echo $(($1 + $2)); }' >total.sh
echo '. ./total.sh; [ "$(total 2 2)" = 4 ]' >tests/twos.sh
printf '[gate]\nchecks = "check"\n' >proofmark.toml
echo 'As committed.' >dirty.txt
printf '\0' >logo.bin
echo '/ignored' >.gitignore
git init -qb main lib && git -C lib commit -q --allow-empty -m 'A library'
git -C lib branch later "$(git -C lib commit-tree -p HEAD -m 'Its real fix' 'HEAD^{tree}')"
git init -qb main && git add -A --no-warn-embedded-repo && git commit -qm 'The base' && git tag v1
git rev-parse HEAD
git checkout -qb later && sed -i 's/+/*/' total.sh && git commit -qam 'The real fix'
git tag -am 'Later' v2 && git update-ref refs/remotes/origin/main HEAD && git checkout -q main
echo stashed >total.sh && git stash -q && git repack -adq
echo 'As the image was built.' >dirty.txt
cd .. && cp -a testbed app

# The grader would wait 15 seconds for a container that ignores TERM.
container=$(docker create --stop-signal KILL "$(tar -c . | docker import -)" sh)
docker commit "$container" "$1" >&2
docker rm "$container" >&2
