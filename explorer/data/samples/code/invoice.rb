# frozen_string_literal: true

require "date"

module Billing
  # Amounts are whole cents, which keeps floating-point error out of the totals.
  LineItem = Struct.new(:description, :quantity, :unit_cents, :taxable, keyword_init: true) do
    def total_cents
      (quantity * unit_cents).round
    end
  end

  class Invoice
    PAYMENT_TERMS_DAYS = 30

    attr_reader :number, :issued_on, :items

    def initialize(number, issued_on: Date.today, tax_rate: 0.08r)
      @number = number
      @issued_on = issued_on
      @tax_rate = tax_rate
      @items = []
    end

    def add(description, unit_cents:, quantity: 1, taxable: true)
      raise ArgumentError, "quantity must be positive" unless quantity.positive?

      items << LineItem.new(description:, quantity:, unit_cents:, taxable:)
      self
    end

    # Tax is rounded once for the whole invoice, not line by line.
    def tax_cents
      (items.select(&:taxable).sum(&:total_cents) * @tax_rate).round
    end

    def total_cents
      items.sum(&:total_cents) + tax_cents
    end

    def due_on
      date = issued_on + PAYMENT_TERMS_DAYS
      date += 1 while date.saturday? || date.sunday?
      date
    end

    def to_s
      <<~TEXT
        Invoice #{number}, due #{due_on.strftime("%-d %B %Y")}

        #{items.map { |item| row(item.description, item.total_cents) }.join("\n")}
        #{row("Tax", tax_cents)}
        #{row("Total", total_cents)}
      TEXT
    end

    private

    def row(label, cents)
      format("%-36s %10.2f", label, cents / 100r)
    end
  end
end
