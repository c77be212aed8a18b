# Sends what would reach the user's repository to the workspace's own. Other repositories, such as
# those that tests make, are left alone.

aims_at_users_repository() (
    while [ $# -gt 0 ]; do
        case $1 in
            -C) cd "$2" || exit; shift ;;
            -c) shift ;;
            -*) ;;
            clone) exit 1 ;;
            init) [ $# -eq 1 ] && [ "$(pwd -P)" = "$root" ] || exit 1; break ;;
            *) break ;;
        esac
        shift
    done
    [ "$("$real" rev-parse --absolute-git-dir)" = "$users" ]
)

if aims_at_users_repository "$@" 2>/dev/null; then
    exec "$real" --git-dir="$own" --work-tree="$root" "$@"
fi
exec "$real" "$@"
