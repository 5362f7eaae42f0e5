<?php
// A page for FPM that Twig compiles and renders. With ?judge=FILE, Excimer adds its own profile to that file.
if (isset($_GET['judge'])) {
    $profiler = new ExcimerProfiler();
    $profiler->setEventType(EXCIMER_CPU);
    $profiler->setPeriod(0.001);
    $profiler->start();
}
require '/usr/share/php/Twig/autoload.php';

$row = <<<'END'
    {% for item in items %}
      {% set stars = loop.index0 % 4 %}
      <tr class="{{ loop.index is odd ? 'odd' : 'even' }}">
        <td>{{ item.name|title }}</td><td>{{ item.price|number_format(2) }}</td>
        <td>{% if item.tags is not empty %}{{ item.tags|join(', ') }}{% else %}none{% endif %}</td>
        <td>{% for star in 1..3 %}{% if star < stars %}*{% endif %}{% endfor %}</td>
      </tr>
    {% endfor %}
    END;
$twig = new Twig\Environment(new Twig\Loader\ArrayLoader(['page' => '<table>' . str_repeat($row, 3) . '</table>']));
$items = [];
for ($i = mt_rand(3000, 9000); $i; $i--) {
    $items[] = (object) ['name' => "part <$i>", 'price' => $i * 13.7, 'tags' => $i % 8 ? [] : ['new', 'rare']];
}
echo strlen($twig->render('page', ['items' => $items]));

if (isset($profiler)) {
    $profiler->stop();
    file_put_contents($_GET['judge'], $profiler->getLog()->formatCollapsed(), FILE_APPEND | LOCK_EX);
}
