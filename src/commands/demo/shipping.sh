# Prints the shipping cost of an order.
shipping() {
    if [ "$1" -gt 50 ]; then echo 0; else echo 5; fi
}
