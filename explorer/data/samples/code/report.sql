-- Monthly sales by category for the last twelve complete months.
-- Refunds count against the month of the sale, not the month they were paid.

WITH refunded AS (
    -- A line can be refunded in several parts; sum first to avoid duplicate rows.
    SELECT order_item_id, SUM(amount_cents) AS amount_cents
    FROM refunds
    WHERE status = 'settled'
    GROUP BY order_item_id
),

monthly AS (
    SELECT
        DATE_TRUNC('month', o.placed_at)::date AS sales_month,
        c.name AS category,
        COUNT(DISTINCT o.id) AS order_count,
        SUM(i.quantity) AS units_sold,
        SUM(i.quantity * i.unit_cents - COALESCE(r.amount_cents, 0)) AS net_cents
    FROM orders AS o
    JOIN order_items AS i ON i.order_id = o.id
    JOIN products AS p ON p.id = i.product_id
    JOIN categories AS c ON c.id = p.category_id
    LEFT JOIN refunded AS r ON r.order_item_id = i.id
    WHERE o.status IN ('paid', 'shipped', 'delivered')
      AND o.placed_at >= DATE_TRUNC('month', CURRENT_DATE) - INTERVAL '12 months'
      AND o.placed_at < DATE_TRUNC('month', CURRENT_DATE)
    GROUP BY 1, 2
)

SELECT
    TO_CHAR(sales_month, 'YYYY-MM') AS period,
    category,
    order_count,
    units_sold,
    ROUND(net_cents / 100.0, 2) AS net_revenue,
    ROUND(100.0 * net_cents / NULLIF(SUM(net_cents) OVER same_month, 0), 1) AS share_pct,
    CASE
        WHEN LAG(net_cents) OVER history IS NULL THEN 'new'
        WHEN net_cents > 1.05 * LAG(net_cents) OVER history THEN 'up'
        WHEN net_cents < 0.95 * LAG(net_cents) OVER history THEN 'down'
        ELSE 'flat'
    END AS trend
FROM monthly
WINDOW
    same_month AS (PARTITION BY sales_month),
    history AS (PARTITION BY category ORDER BY sales_month)
ORDER BY sales_month DESC, net_cents DESC;
