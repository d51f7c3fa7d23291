# A migration. From exports of a warehouse that kept zip code, city and state in its customer and
# factory dimensions, it makes the warehouse that `sales` and `production` carry on: those columns
# move to zip_code_dim, the facts get its keys, and every surrogate key stays as it was.

params:
  history_start: 1900-01-01  # where the versions of the zip codes start

sources:
  old_customer: {file: customer_dim, types: {"*_zip_code": text}}
  old_factory: {file: factory_dim, optional: true, types: {factory_zip_code: text}}
  old_product: {file: product_dim, optional: true}
  old_attribute: {file: sales_order_attribute_dim, optional: true, types: {"*_ind": text, "*_flag": text}}
  old_product_count: {file: product_count_fact, optional: true, types: {date_sk: int}}
  old_order: {file: sales_order_fact, optional: true,
              types: {"*_date_sk": int, "*_quantity": int, order_amount: "decimal(10,2)"}}
  old_production: {file: production_fact, optional: true, types: {production_date_sk: int}}
  zip_code: {optional: true, types: {zip_code: text}}

work:
  customer_zip_codes:
    from: old_customer
    steps:
      - lookup: {table: customer_zip_code_dim, on: customer_zip_code, take: customer_zip_code_sk}
      - lookup: {table: shipping_zip_code_dim, on: shipping_zip_code, take: shipping_zip_code_sk}
  factory_zip_codes:
    from: old_factory
    steps:
      - lookup: {table: factory_zip_code_dim, on: factory_zip_code, take: factory_zip_code_sk}

tables:
  date_dim:
    permanent: true
    from:
      calendar:
        first: 2000-01-01
        last: $date
        cover:
          sales_order_fact:
            - DATE '1999-12-31' + greatest(order_date_sk, entry_date_sk, request_delivery_date_sk,
                                           allocate_date_sk, packing_date_sk, ship_date_sk, receive_date_sk)
          production_fact: DATE '1999-12-31' + production_date_sk
    select:
      date_sk: (datediff(date, DATE '2000-01-01') + if(year(date) >= 2000, 1, 0))::int  # 0 is "unknown"
      date: date
      month: month(date)
      month_name: month_name(date)
      quarter: quarter(date)
      year: year(date)
    merge: {key: date, keep: latest, names: {sk: ""}}

  order_date_dim:     {from: date_dim, view: {order_date_sk: date_sk, order_date: date}}
  entry_date_dim:     {from: date_dim, view: {entry_date_sk: date_sk, entry_date: date}}
  allocate_date_dim:  {from: date_dim, view: {allocate_date_sk: date_sk, allocate_date: date}}
  packing_date_dim:   {from: date_dim, view: {packing_date_sk: date_sk, packing_date: date}}
  ship_date_dim:      {from: date_dim, view: {ship_date_sk: date_sk, ship_date: date}}
  receive_date_dim:   {from: date_dim, view: {receive_date_sk: date_sk, receive_date: date}}
  request_delivery_date_dim:
    {from: date_dim, view: {request_delivery_date_sk: date_sk, request_delivery_date: date}}

  # The source zip_code has the last word. Other codes come from the lowest-numbered customer, else
  # factory, that has them.
  zip_code_dim:
    permanent: true
    from:
      from: old_factory
      select: {zip_code: factory_zip_code, city: factory_city, state: factory_state,
               rank: 1, number: factory_code, sk: factory_sk}
    steps:
      - union:
          from: old_customer
          select: {zip_code: shipping_zip_code, city: shipping_city, state: shipping_state,
                   rank: 2, number: customer_number, sk: customer_sk}
      - union:
          from: old_customer
          select: {zip_code: customer_zip_code, city: customer_city, state: customer_state,
                   rank: 2, number: customer_number, sk: customer_sk}
      - join: {table: {stored: zip_code_dim}, on: zip_code, how: anti}
      - union: {from: zip_code, select: [zip_code, city, state, rank: 3]}
      - where: zip_code IS NOT NULL
      - dedup: {key: zip_code, order_by: [rank, -number, -sk]}
    select: [zip_code, city, state]
    merge:
      key: zip_code
      overwrite: [city, state]
      first_valid_from: $history_start
      open_end: 2200-01-01
      names: {sk: zip_code_sk, valid_from: effective_date, valid_to: expiry_date}

  customer_zip_code_dim:
    from: zip_code_dim
    view: {customer_zip_code_sk: zip_code_sk, customer_zip_code: zip_code,
           customer_city: city, customer_state: state}
  shipping_zip_code_dim:
    from: zip_code_dim
    view: {shipping_zip_code_sk: zip_code_sk, shipping_zip_code: zip_code,
           shipping_city: city, shipping_state: state}
  factory_zip_code_dim:
    from: zip_code_dim
    view: {factory_zip_code_sk: zip_code_sk, factory_zip_code: zip_code,
           factory_city: city, factory_state: state}

  customer_dim:
    from: old_customer
    select: [customer_sk, customer_number, customer_name, customer_street_address, shipping_address,
             version, effective_date, expiry_date]
    adopt:
      key: customer_number
      overwrite: customer_name
      open_end: 2200-01-01
      names: {sk: customer_sk, valid_from: effective_date, valid_to: expiry_date}

  factory_dim:
    from: old_factory
    select: [factory_sk, factory_code, factory_name, factory_street_address,
             version, effective_date, expiry_date]
    adopt:
      key: factory_code
      overwrite: [factory_name, factory_street_address]
      open_end: 2200-01-01
      names: {sk: factory_sk, valid_from: effective_date, valid_to: expiry_date}

  product_dim:
    from: old_product
    select: [product_sk, product_code, product_name, product_category, version, effective_date, expiry_date]
    adopt:
      key: product_code
      open_end: 2200-01-01
      names: {sk: product_sk, valid_from: effective_date, valid_to: expiry_date}

  sales_order_attribute_dim:
    from: old_attribute
    select: [sales_order_attribute_sk, verification_ind, credit_check_flag, new_customer_ind, web_order_flag]
    adopt:
      key: [verification_ind, credit_check_flag, new_customer_ind, web_order_flag]
      keep: latest
      names: {sk: sales_order_attribute_sk}

  product_count_fact:
    from: old_product_count
    select: [product_sk, date_sk]
    adopt: {key: product_sk, keep: latest, fixed: date_sk, names: {sk: ""}}

  sales_order_fact:
    from: old_order
    steps:
      - lookup: {table: customer_zip_codes, on: customer_sk,
                 take: [customer_zip_code_sk, shipping_zip_code_sk]}
    select: [order_number, customer_sk, customer_zip_code_sk, shipping_zip_code_sk, product_sk,
             sales_order_attribute_sk, order_date_sk, entry_date_sk,
             allocate_date_sk, allocate_quantity, packing_date_sk, packing_quantity,
             ship_date_sk, ship_quantity, receive_date_sk, receive_quantity,
             request_delivery_date_sk, order_amount, order_quantity]
    adopt:
      key: order_number
      keep: latest
      fixed: [customer_sk, customer_zip_code_sk, shipping_zip_code_sk, product_sk, sales_order_attribute_sk]
      names: {sk: ""}

  production_fact:
    from: old_production
    steps:
      - lookup: {table: factory_zip_codes, on: factory_sk, take: factory_zip_code_sk}
    select: [product_sk, production_date_sk, factory_sk, factory_zip_code_sk, production_quantity]
    adopt:

  pa_customer_dim:
    from: customer_dim
    steps:
      - join:
          table:
            from: sales_order_fact
            steps:
              - join: {table: customer_zip_code_dim, where: customer_state = 'PA',
                       on: customer_zip_code_sk, how: semi}
          on: customer_sk
          how: semi
    adopt:
