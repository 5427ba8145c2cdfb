format: 1
tables:
  customers:
    primary_key: customer_id
    time_column: null
    foreign_keys: {}
    categorical: []
    ignore: []
  orders:
    primary_key: null
    time_column: placed_at
    foreign_keys:
      customer_id: customers
    categorical: []
    ignore:
    - refunded
