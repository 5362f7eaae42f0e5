# A Rack application whose five busiest methods are far apart in their shares.
require 'json'

class Shop
  def call(env)
    rounds = rand(1500..2500)
    items = Rack::Request.new(env).params['items'].to_i
    total = Array.new(items) { price(16 * rounds) + tax(10 * rounds) }.sum
    rounds *= items
    body = { total:, stock: stock(6 * rounds), shipping: shipping(4 * rounds), discount: discount(2 * rounds) }
    [200, { 'content-type' => 'application/json' }, [JSON.generate(body)]]
  end

  def price(n) = (n -= 1 while n > 0; n)
  def tax(n) = (n -= 1 while n > 0; n)
  def stock(n) = (n -= 1 while n > 0; n)
  def shipping(n) = (n -= 1 while n > 0; n)
  def discount(n) = (n -= 1 while n > 0; n)
end
