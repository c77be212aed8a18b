. ./shipping.sh

expect() {
    [ "$(shipping "$1")" = "$2" ] && return
    echo "shipping for an order of $1 is $(shipping "$1"), expected $2"
    exit 1
}

expect 80 0
expect 20 5
